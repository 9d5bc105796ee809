#include "sensors/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "base/buffer.h"
#include "base/cleanup.h"

void kl_sysfs_list(const char *pattern, glob_t *ret)
{
	const char *root = getenv("KERNLIGHT_SYSFS_ROOT");
	KL_SCOPED(kl_buffer) struct kl_buffer whole = { 0 };
	for (root = root && *root ? root : "/sys"; *root; root++)
		kl_buffer_printf(&whole, "%s%c", strchr("\\*?[", *root) ? "\\" : "", *root);
	kl_buffer_printf(&whole, "/%s", pattern);
	*ret = (glob_t){ 0 };
	if (!whole.failed)
		glob(kl_buffer_text(&whole), 0, NULL, ret);
}

ssize_t kl_sysfs_read(int directory, const char *path, void *ret, size_t size_bytes)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	ssize_t length = read(fd, ret, size_bytes);
	int saved_errno = errno;
	close(fd);
	errno = saved_errno;
	return length;
}

void kl_sysfs_text(int directory, const char *path, char *ret, size_t size_bytes)
{
	ssize_t length = kl_sysfs_read(directory, path, ret, size_bytes - 1);
	length -= length > 0 && ret[length - 1] == '\n';
	ret[KL_MAX(length, 0)] = 0;
}

double kl_sysfs_number(int directory, const char *path)
{
	char text[32], *rest;
	kl_sysfs_text(directory, path, text, sizeof(text));
	double number = strtod(text, &rest);
	return rest > text && !*rest && isfinite(number) ? number : NAN;
}
