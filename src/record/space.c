#include "record/space.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "record/budget.h"
#include "record/process.h"
#include "record/sandbox.h"
#include "record/session.h"

#define SPARSE_BYTES ((size_t)64 << 30)

enum {
	ZERO_BYTES = 128 * 1024,
	MAX_AHEAD_BYTES = 256 << 20,
	AHEAD_DIVISOR = 64, // Of a limit on the address space.
};

// 0 if the sandbox forbids asking.
static size_t read_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY };
	if (!kl_sandbox_allows(KL_CALLS_LIMITS))
		return 0;
	getrlimit((__rlimit_resource_t)resource, &limit);
	return limit.rlim_cur;
}

// Growing past the limit would raise SIGXFSZ.
static bool may_write_to(size_t end)
{
	bool is_allowed = end <= read_limit(RLIMIT_FSIZE);
	if (!is_allowed)
		errno = EFBIG;
	return is_allowed;
}

// On ext4 this makes the pages five times faster than fallocate and page faults do.
static bool write_zeros(int fd, size_t offset, size_t end)
{
	static char zeros[ZERO_BYTES];
	// The collector appends zeros ahead of a busy process.
	struct stat file;
	if (!kl_process->sparse_bytes && !fstat(fd, &file))
		offset = KL_MAX(offset, (size_t)file.st_size);
	while (offset < end) {
		ssize_t written =
			pwrite(fd, zeros, KL_MIN(end - offset, sizeof(zeros)), (off_t)offset);
		if (written <= 0)
			return false;
		offset += (size_t)written;
		if (kl_process->header)
			kl_process->header->written_bytes += (size_t)written;
	}
	return true;
}

static bool advise(void *memory, size_t size_bytes, int advice)
{
	return kl_sandbox_allows(KL_CALLS_ADVICE) && !madvise(memory, size_bytes, advice);
}

// Where the program's own write would be a SIGBUS, the kernel's is only an error. Before Linux 5.14
// that takes a call for each page, which stores the signal mask there.
static bool touch_pages(char *memory, size_t size_bytes)
{
	if (advise(memory, size_bytes, MADV_POPULATE_WRITE))
		return true;
	for (char *page = memory; page < memory + size_bytes; page += getpagesize()) {
		if (syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ 0 }, page,
			    sizeof(uint64_t)))
			return false;
		*(uint64_t *)page = 0;
	}
	return true;
}

void *kl_space_create(int fd, size_t size_bytes)
{
	if (!may_write_to(size_bytes) || !write_zeros(fd, 0, size_bytes))
		return NULL;
	void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return NULL;
	advise(memory, size_bytes, MADV_DONTFORK);
	return memory;
}

void kl_space_lengthen(void)
{
	size_t used_bytes = kl_process->header->used_bytes;
	if (kl_process->sparse_bytes > used_bytes + SPARSE_BYTES / 2)
		return;
	size_t limit_bytes = read_limit(RLIMIT_FSIZE);
	size_t size_bytes = KL_MIN(used_bytes + SPARSE_BYTES, limit_bytes);
	size_bytes -= size_bytes % (size_t)getpagesize();
	if (size_bytes > KL_MAX(used_bytes, kl_process->sparse_bytes) &&
	    kl_access_resize(kl_process->name, size_bytes))
		kl_process->sparse_bytes = size_bytes;
}

void kl_space_map_ahead(void)
{
	size_t size_bytes = read_limit(RLIMIT_AS) / AHEAD_DIVISOR;
	size_bytes = KL_ROUND_UP(KL_MIN(size_bytes, MAX_AHEAD_BYTES), (size_t)getpagesize());
	KL_SCOPED(close) int fd = kl_access_open(kl_process->name, O_RDWR);
	kl_window_reach(fd, kl_process->header->used_bytes, size_bytes);
}

static void *reserve_by_writing(int fd, size_t offset, size_t size_bytes)
{
	if (!kl_budget_check_disk(fd, offset)) {
		errno = ENOSPC;
		return NULL;
	}
	char *memory = write_zeros(fd, offset, offset + size_bytes)
			       ? kl_window_reach(fd, offset, size_bytes)
			       : NULL;
	if (memory)
		advise(memory, size_bytes, MADV_POPULATE_WRITE);
	return memory;
}

void *kl_space_reserve(size_t size_bytes, bool is_vital)
{
	size_t offset = kl_process->header->used_bytes;
	KL_SCOPED(close) int fd = kl_access_open(kl_process->name, O_RDWR);
	if (fd >= 0 && may_write_to(offset + size_bytes))
		return reserve_by_writing(fd, offset, size_bytes);
	int obstacle = errno;
	// Here only the collector can see how full the disk is.
	if (!is_vital && kl_control->limit == KL_LIMIT_SPOOL_DISK) {
		errno = ENOSPC;
		return NULL;
	}
	kl_space_lengthen();
	char *memory = kl_window_reach(fd, offset, size_bytes);
	if (!memory || touch_pages(memory, size_bytes))
		return memory;
	errno = offset + size_bytes <= kl_process->sparse_bytes ? ENOSPC : obstacle;
	return NULL;
}
