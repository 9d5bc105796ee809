// Names of files and directories.
#ifndef KL_BASE_PATHS_H
#define KL_BASE_PATHS_H

#include <stdarg.h>

#include "base/error.h"

// The caller frees it. NULL when out of memory.
char *kl_path_join(const char *directory, const char *name);

bool kl_is_directory(const char *path);

// With its parents. It may exist already.
struct kl_error *kl_directory_make(const char *path);

// Looks a command up as a shell would. The caller frees it. NULL if there is none.
char *kl_command_locate(const char *name);

// Whether one of the shell patterns, which spaces separate, matches the name.
bool kl_patterns_match(const char *patterns, const char *name);

// A zeroed list is empty.
struct kl_paths {
	char **items;
	size_t count, capacity;
};

// Adds what matches a shell pattern below a directory, with the numbers in names in order.
struct kl_error *kl_paths_find(struct kl_paths *paths, const char *directory, const char *pattern);

// Adds a text of any kind. A NULL follows the last, so the list can serve as a command.
KL_PRINTF(2, 3) struct kl_error *kl_paths_add(struct kl_paths *paths, const char *format, ...);

KL_PRINTF(2, 0)
struct kl_error *kl_paths_add_list(struct kl_paths *paths, const char *format, va_list arguments);

// NULL ends the texts.
struct kl_error *kl_paths_add_all(struct kl_paths *paths, const char *const *texts);

void kl_paths_cleanup(struct kl_paths *paths);

#endif
