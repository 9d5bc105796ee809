// An OpenCL loader that ignores layers. With HANGS or CRASHES, its driver does that.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int32_t clGetPlatformIDs(uint32_t size, void **ret, uint32_t *ret_count)
{
#if defined(HANGS)
	pause();
#elif defined(CRASHES)
	raise(SIGKILL);
#endif
	if (size)
		*ret = ret;
	*ret_count = 1;
	return 0;
}

int32_t clGetDeviceIDs(void *platform, uint64_t type, uint32_t size, void **ret,
		       uint32_t *ret_count)
{
	return platform && type ? clGetPlatformIDs(size, ret, ret_count) : -1;
}

int32_t clGetPlatformInfo(void *platform, uint32_t name, size_t size, void *ret, size_t *length)
{
	int written = snprintf(ret, size, "%p %u", platform, name);
	if (length)
		*length = (size_t)written + 1;
	return 0;
}

extern __typeof__(clGetPlatformInfo) clGetDeviceInfo __attribute__((alias("clGetPlatformInfo")));
