// Whole reads and writes, and output files that appear complete or not at all.
#ifndef KL_BASE_FILE_H
#define KL_BASE_FILE_H

#include <stdio.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

// Both return false with errno set; a short read sets EIO. An offset of -1 writes at the
// descriptor's own position.
bool kl_write_all(int fd, const void *bytes, size_t length, off_t offset);
bool kl_read_all(int fd, void *bytes, size_t length, off_t offset);

// Appends a whole file. A longer one than that is refused.
struct kl_error *kl_file_read(const char *path, size_t max_bytes, struct kl_buffer *ret);

// The same for text in UTF-8, which then ends with a NUL and has no byte order mark.
struct kl_error *kl_file_read_text(const char *path, size_t max_bytes, struct kl_buffer *ret);

// The file appears complete or not at all.
struct kl_error *kl_file_replace(const char *path, const struct kl_buffer *contents);

bool kl_is_same_file(const char *path, const char *other);

// $TMPDIR, or /tmp.
const char *kl_temporary_directory(void);

// Makes a file there that has no name. Returns -1 with errno set on failure.
int kl_scratch_open(void);

// The same as a stream, which the caller closes.
struct kl_error *kl_scratch_stream(FILE **ret);

// A name there, in a directory of its own. A zeroed one has none.
struct kl_scratch {
	char *path;
};
struct kl_error *kl_scratch_name(struct kl_scratch *scratch);
void kl_scratch_cleanup(struct kl_scratch *scratch);

struct kl_output;

// Prepares to replace `path`, and fails now if that will not be possible. Where the file system
// allows, the new file has no name yet, so nothing is seen of it or left behind by a kill.
struct kl_error *kl_output_open(const char *path, struct kl_output **ret);

int kl_output_fd(const struct kl_output *output);

// Gives the unfinished file a hidden name, for a library that needs one. The output owns *ret.
struct kl_error *kl_output_name(struct kl_output *output, const char **ret);

// Puts the file in place. With keep_old, a file already there becomes PATH.old; but
// one that has appeared since the output was opened stays, and this one gets another name.
struct kl_error *kl_output_commit(struct kl_output *output, bool keep_old);

// That other name, or NULL.
const char *kl_output_other_name(const struct kl_output *output);

// Removes the file, unless it was committed.
void kl_output_close(struct kl_output *output);
KL_DEFINE_CLEANUP(kl_output_close, struct kl_output *)

#endif
