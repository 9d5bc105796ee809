// Preloaded, it holds up each write to a place in a file while SLOW_DISK is set.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	if (getenv("SLOW_DISK"))
		usleep(30000);
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}
