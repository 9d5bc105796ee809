#include "record/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/lock.h"
#include "record/process.h"
#include "spool/perf.h"

enum {
	// Each is a mapping that merges with no other, and Linux allows 65,530 by default.
	MAX_PAGES = 2048
};

int kl_descriptor_copy(int fd, int command)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	rlim_t first = KL_MIN(limit.rlim_cur / 2, KL_FIRST_DESCRIPTOR);
	int copy = fcntl(fd, command, (int)first);
	if (copy < 0 || (rlim_t)copy - first < limit.rlim_cur / 4)
		return copy;
	// The C library's close is a point of cancellation.
	syscall(SYS_close, copy);
	return -1;
}

void *kl_descriptor_to_page(int fd)
{
	void *page = kl_perf_hold(fd);
	if (!page || ++kl_process->perf_page_count <= MAX_PAGES)
		return page;
	kl_descriptor_release_page(page);
	return NULL;
}

void kl_descriptor_release_page(void *page)
{
	if (!page)
		return;
	kl_memory_destroy(page, (size_t)getpagesize());
	kl_process->perf_page_count--;
}
