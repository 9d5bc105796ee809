#include "base/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/sort.h"

bool kl_patterns_match(const char *patterns, const char *name)
{
	for (size_t length; *(patterns += strspn(patterns, " \t")); patterns += length) {
		char pattern[128];
		length = strcspn(patterns, " \t");
		*(char *)mempcpy(pattern, patterns, KL_MIN(length, sizeof(pattern) - 1)) = 0;
		if (!fnmatch(pattern, name, 0))
			return true;
	}
	return false;
}

char *kl_path_join(const char *directory, const char *name)
{
	char *path;
	bool has_slash = *directory && directory[strlen(directory) - 1] == '/';
	return asprintf(&path, "%s%s%s", directory, has_slash ? "" : "/", name) < 0 ? NULL : path;
}

bool kl_is_directory(const char *path)
{
	struct stat file;
	return !stat(path, &file) && S_ISDIR(file.st_mode);
}

struct kl_error *kl_directory_make(const char *path)
{
	KL_SCOPED(free) char *copy = kl_path_join(path, "");
	KL_TRY(kl_error_unless(copy));
	for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		if (!kl_is_directory(copy) && mkdir(copy, 0777) && !kl_is_directory(copy))
			return kl_error_errno("cannot make the folder %s", copy);
	}
	return NULL;
}

char *kl_command_locate(const char *name)
{
	if (strchr(name, '/'))
		return access(name, X_OK) || kl_is_directory(name) ? NULL : strdup(name);
	KL_SCOPED(free) char *list = strdup(getenv("PATH") ?: "/usr/bin:/bin");
	for (char *rest = list, *directory; (directory = strsep(&rest, ":"));) {
		KL_SCOPED(free) char *path = kl_path_join(*directory ? directory : ".", name);
		if (path && !access(path, X_OK) && !kl_is_directory(path))
			return kl_take(path);
	}
	return NULL;
}

struct kl_error *kl_paths_add_list(struct kl_paths *paths, const char *format, va_list arguments)
{
	char *text;
	if (!kl_vec_reserve(paths, paths->count + 2) || vasprintf(&text, format, arguments) < 0)
		return kl_error_nomem();
	paths->items[paths->count++] = text;
	paths->items[paths->count] = NULL;
	return NULL;
}

struct kl_error *kl_paths_add(struct kl_paths *paths, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct kl_error *err = kl_paths_add_list(paths, format, arguments);
	va_end(arguments);
	return err;
}

static bool is_earlier(const void *first, const void *second)
{
	return strverscmp(*(char *const *)first, *(char *const *)second) < 0;
}

struct kl_error *kl_paths_find(struct kl_paths *paths, const char *directory, const char *pattern)
{
	KL_SCOPED(kl_buffer) struct kl_buffer full = { 0 };
	for (const char *c = directory; *c; c++) {
		kl_buffer_add_text(&full, strchr("\\*?[", *c) ? "\\" : "");
		kl_buffer_add_byte(&full, *c);
	}
	kl_buffer_printf(&full, full.count && kl_vec_last(&full) == '/' ? "%s" : "/%s", pattern);
	KL_TRY(kl_error_unless(!full.failed));
	glob_t found = { 0 };
	struct kl_error *err = kl_error_unless(
		glob(kl_buffer_text(&full), GLOB_NOSORT, NULL, &found) != GLOB_NOSPACE);
	for (size_t i = 0; !err && i < found.gl_pathc; i++)
		err = kl_paths_add(paths, "%s", found.gl_pathv[i]);
	globfree(&found);
	return err ?: kl_error_unless(kl_vec_sort(paths, is_earlier));
}

struct kl_error *kl_paths_add_all(struct kl_paths *paths, const char *const *texts)
{
	for (; *texts; texts++)
		KL_TRY(kl_paths_add(paths, "%s", *texts));
	return NULL;
}

void kl_paths_cleanup(struct kl_paths *paths)
{
	kl_vec_each (path, paths)
		free(*path);
	kl_vec_deinit(paths);
}
