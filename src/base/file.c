#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"

bool kl_write_all(int fd, const void *bytes, size_t length, off_t offset)
{
	for (size_t done = 0; done < length;) {
		const char *rest = (const char *)bytes + done;
		ssize_t size = offset < 0 ? write(fd, rest, length - done)
					  : pwrite(fd, rest, length - done, offset + (off_t)done);
		if (size < 0 && errno != EINTR)
			return false;
		done += size > 0 ? (size_t)size : 0;
	}
	return true;
}

bool kl_read_all(int fd, void *bytes, size_t length, off_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t size = pread(fd, (char *)bytes + done, length - done, offset + (off_t)done);
		if (size == 0)
			errno = EIO;
		if (size <= 0 && errno != EINTR)
			return false;
		done += size > 0 ? (size_t)size : 0;
	}
	return true;
}

const char *kl_temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");
	return directory && *directory ? directory : "/tmp";
}

struct kl_output {
	int fd;
	bool named, was_renamed;
	struct stat before;   // The file that was at the path when this was opened; zeroed if none.
	char shown[PATH_MAX]; // As the user gave it.
	char path[PATH_MAX + NAME_MAX + 2];
	char old[PATH_MAX + NAME_MAX + 8];
	char temporary[PATH_MAX + 64];
};

// Resolves links and the working directory, so that the right file is replaced later.
static bool resolve(const char *path, char directory[PATH_MAX], struct kl_output *output)
{
	char copy[PATH_MAX];
	if (!realpath(path, copy)) {
		if (errno != ENOENT || !*path)
			return false;
		snprintf(copy, sizeof(copy), "%s", path);
	}
	char *slash = strrchr(copy, '/');
	const char *name = slash ? slash + 1 : copy;
	if (slash)
		*slash = '\0';
	if (!realpath(!slash ? "." : slash == copy ? "/" : copy, directory))
		return false;
	if (strlen(name) + strlen(".old") > NAME_MAX) {
		errno = ENAMETOOLONG;
		return false;
	}
	snprintf(output->path, sizeof(output->path), "%s/%.*s", directory, NAME_MAX, name);
	snprintf(output->old, sizeof(output->old), "%s.old", output->path);
	snprintf(output->temporary, sizeof(output->temporary), "%s/.kernlight-%d-%" PRIx64,
		 directory, getpid(), kl_now_ns());
	return true;
}

static struct kl_error *check_replaceable(const struct kl_output *output, const char *directory)
{
	struct stat file, folder;
	if (stat(output->path, &file))
		return NULL;
	if (!S_ISREG(file.st_mode))
		return kl_error_new(KL_ERR_IO, "cannot write %s: it is %s; name a file",
				    output->shown,
				    S_ISDIR(file.st_mode) ? "a directory" : "not a regular file");
	if (access(output->path, W_OK) || stat(directory, &folder))
		return kl_error_errno("cannot write %s", output->shown);
	uid_t user = geteuid();
	if ((folder.st_mode & S_ISVTX) && user && user != file.st_uid && user != folder.st_uid)
		return kl_error_new(KL_ERR_IO,
				    "cannot replace %s: it is another user's; use another path",
				    output->shown);
	return NULL;
}

struct kl_error *kl_output_open(const char *path, struct kl_output **ret)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = calloc(1, sizeof(*output));
	if (!output)
		return kl_error_nomem();
	output->fd = -1;
	snprintf(output->shown, sizeof(output->shown), "%s", path);

	char directory[PATH_MAX];
	if (!resolve(path, directory, output))
		return kl_error_errno("cannot write %s", *path ? path : "''");
	KL_TRY(check_replaceable(output, directory));
	stat(output->path, &output->before);

	// An unnamed file can only get its name through /proc.
	if (!access("/proc/self/fd", X_OK))
		output->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
	if (output->fd < 0) {
		output->fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
		output->named = output->fd >= 0;
	}
	if (output->fd < 0)
		return kl_error_errno("cannot write %s", path);
	*ret = kl_take(output);
	return NULL;
}

int kl_output_fd(const struct kl_output *output)
{
	return output->fd;
}

struct kl_error *kl_output_name(struct kl_output *output, const char **ret)
{
	if (!output->named) {
		char link[32];
		snprintf(link, sizeof(link), "/proc/self/fd/%d", output->fd);
		if (linkat(AT_FDCWD, link, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW))
			return kl_error_errno("cannot write %s", output->shown);
		output->named = true;
	}
	*ret = output->temporary;
	return NULL;
}

// Keeps those that commit to one directory apart. Someone else may hold the lock for good.
static int lock_directory(const struct kl_output *output)
{
	char directory[sizeof(output->temporary)];
	memcpy(directory, output->temporary, sizeof(directory));
	strrchr(directory, '/')[1] = 0;
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int attempt = 0; attempt < 500 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	     attempt++)
		nanosleep(&(struct timespec){ .tv_nsec = KL_NS_PER_MS }, NULL);
	return fd;
}

// Whether another run, such as another rank of the job, has put its file there meanwhile.
static bool is_taken(const struct kl_output *output)
{
	struct stat now;
	return !stat(output->path, &now) && now.st_size &&
	       (now.st_ino != output->before.st_ino ||
		now.st_mtim.tv_sec != output->before.st_mtim.tv_sec ||
		now.st_mtim.tv_nsec != output->before.st_mtim.tv_nsec);
}

// trace.rpd becomes trace.2.rpd, or the next that is free.
static void take_other_name(struct kl_output *output)
{
	char *dot = strrchr(strrchr(output->path, '/') + 2, '.'), suffix[NAME_MAX + 1];
	char *end = dot ? dot : output->path + strlen(output->path);
	snprintf(suffix, sizeof(suffix), "%s", end);
	int number = 2;
	do
		snprintf(end, sizeof(output->path) - (size_t)(end - output->path), ".%d%s",
			 number++, suffix);
	while (!access(output->path, F_OK));
	output->was_renamed = true;
}

const char *kl_output_other_name(const struct kl_output *output)
{
	return output->was_renamed ? output->path : NULL;
}

struct kl_error *kl_output_commit(struct kl_output *output, bool keep_old)
{
	const char *temporary;
	KL_TRY(kl_output_name(output, &temporary));

	// A network file system may report a failed write only now.
	int fd = output->fd;
	output->fd = -1;
	if (close(fd))
		return kl_error_errno("cannot write %s", output->shown);

	// From here the file is whole, and is kept whatever happens.
	output->named = false;
	KL_SCOPED(close) KL_UNUSED int lock = keep_old ? lock_directory(output) : -1;
	if (keep_old && is_taken(output))
		take_other_name(output);
	if (keep_old && !access(output->path, F_OK)) {
		// Renaming over a file makes ext4 write the renamed one out first.
		unlink(output->old);
		if (rename(output->path, output->old) && errno != ENOENT)
			return kl_error_errno("the result is in %s, as %s cannot be written",
					      temporary, output->old);
	}
	if (rename(temporary, output->path))
		return kl_error_errno("the result is in %s, as %s cannot be written", temporary,
				      output->shown);
	return NULL;
}

void kl_output_close(struct kl_output *output)
{
	if (!output)
		return;
	if (output->named)
		unlink(output->temporary);
	if (output->fd >= 0)
		close(output->fd);
	free(output);
}

bool kl_is_same_file(const char *path, const char *other)
{
	struct stat a, b;
	return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

struct kl_error *kl_file_read(const char *path, size_t max_bytes, struct kl_buffer *ret)
{
	KL_SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char block[4096];
	for (size_t total = 0; total <= max_bytes;) {
		ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)));
		if (length <= 0)
			return length ? kl_error_errno("cannot read %s", path)
				      : kl_error_unless(!ret->failed);
		kl_buffer_add(ret, block, (size_t)length);
		total += (size_t)length;
	}
	bool is_large = max_bytes >= 1 << 20;
	return kl_error_new(KL_ERR_FORMAT, "%s has more than %zu %ciB", path,
			    max_bytes >> (is_large ? 20 : 10), is_large ? 'M' : 'K');
}

struct kl_error *kl_file_read_text(const char *path, size_t max_bytes, struct kl_buffer *ret)
{
	static const char mark[] = "\xef\xbb\xbf";
	KL_TRY(kl_file_read(path, max_bytes, ret));
	if (strlen(kl_buffer_text(ret)) < ret->count)
		return kl_error_new(KL_ERR_FORMAT, "%s is UTF-16 or binary; save it as UTF-8",
				    path);
	if (kl_starts_with(kl_buffer_text(ret), mark)) {
		ret->count -= strlen(mark);
		memmove(ret->items, ret->items + strlen(mark), ret->count + 1);
	}
	return kl_error_unless(!ret->failed);
}

struct kl_error *kl_file_replace(const char *path, const struct kl_buffer *contents)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = NULL;
	KL_TRY(kl_error_unless(!contents->failed));
	KL_TRY(kl_output_open(path, &output));
	if (!kl_write_all(kl_output_fd(output), contents->items, contents->count, -1))
		return kl_error_errno("cannot write %s", path);
	return kl_output_commit(output, false);
}
