// The temporary files of base/file.h.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"

int kl_scratch_open(void)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/kernlight-rows-XXXXXX", kl_temporary_directory());
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

struct kl_error *kl_scratch_stream(FILE **ret)
{
	int fd = kl_scratch_open();
	*ret = fd < 0 ? NULL : fdopen(fd, "w+");
	if (*ret)
		return NULL;
	struct kl_error *err = kl_error_errno("cannot write in %s", kl_temporary_directory());
	close_cleanup(&fd);
	return err;
}

struct kl_error *kl_scratch_name(struct kl_scratch *scratch)
{
	KL_SCOPED(free) char *path = NULL;
	if (asprintf(&path, "%s/kernlight-converted-XXXXXX/trace.rpd", kl_temporary_directory()) <
	    0) {
		path = NULL;
		return kl_error_nomem();
	}
	char *slash = strrchr(path, '/');
	*slash = 0;
	if (!mkdtemp(path))
		return kl_error_errno("cannot write in %s", kl_temporary_directory());
	*slash = '/';
	scratch->path = kl_take(path);
	return NULL;
}

void kl_scratch_cleanup(struct kl_scratch *scratch)
{
	if (!scratch->path)
		return;
	unlink(scratch->path);
	*strrchr(scratch->path, '/') = 0;
	rmdir(scratch->path);
	free(scratch->path);
}
