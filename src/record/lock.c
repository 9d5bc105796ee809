#include "record/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/process.h"

enum {
	FREE,
	HELD,
	AWAITED,
};

void kl_lock_acquire(struct kl_lock *lock)
{
	lock->saved_errno = errno;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &lock->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);

	uint32_t state = FREE;
	if (atomic_compare_exchange_strong(&kl_process->lock, &state, HELD))
		return;
	while (atomic_exchange(&kl_process->lock, AWAITED) != FREE)
		syscall(SYS_futex, &kl_process->lock, FUTEX_WAIT_PRIVATE, AWAITED, NULL);
}

void kl_lock_cleanup(struct kl_lock *lock)
{
	if (atomic_exchange(&kl_process->lock, FREE) == AWAITED)
		syscall(SYS_futex, &kl_process->lock, FUTEX_WAKE_PRIVATE, 1);
	pthread_setcancelstate(lock->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &lock->signals, NULL);
	errno = lock->saved_errno;
}

void *kl_memory_create(size_t size_bytes)
{
	int saved_errno = errno;
	void *memory =
		mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	errno = saved_errno;
	return memory == MAP_FAILED ? NULL : memory;
}

void *kl_memory_create_transient(size_t size_bytes)
{
	int saved_errno = errno;
	void *memory = kl_memory_create(size_bytes);
	// This covers _Fork and a raw clone. Before Linux 4.14, only the fork handler is left.
	if (memory)
		madvise(memory, size_bytes, MADV_WIPEONFORK);
	errno = saved_errno;
	return memory;
}

void kl_memory_destroy(void *memory, size_t size_bytes)
{
	if (memory)
		munmap(memory, size_bytes);
}
