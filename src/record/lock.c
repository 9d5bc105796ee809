#include "record/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/process.h"
#include "record/sandbox.h"
#include "spool/perf.h"

enum {
	FREE,
	HELD,
	AWAITED,
};

// The mask is set by a system call, since the C library's would leave the sampler's ticks
// unblocked. In a sandbox that forbids the calls nothing is recorded, so the lock is rare and
// brief, and spins.
void kl_lock_acquire_word(struct kl_lock *lock, _Atomic uint32_t *word)
{
	lock->word = word;
	lock->saved_errno = errno;
	lock->may_call = kl_sandbox_allows(KL_CALLS_BASIC);
	sigset_t all;
	sigfillset(&all);
	*(uint64_t *)&all |= KL_SIGNAL_BIT(KL_TICK_SIGNAL);
	if (lock->may_call)
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &lock->signals, sizeof(lock->signals));
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);

	uint32_t state = FREE;
	if (atomic_compare_exchange_strong(word, &state, HELD))
		return;
	while (atomic_exchange(word, AWAITED) != FREE)
		if (lock->may_call)
			syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, AWAITED, NULL);
}

void kl_lock_acquire(struct kl_lock *lock)
{
	kl_lock_acquire_word(lock, &kl_process->lock);
}

void kl_lock_cleanup(struct kl_lock *lock)
{
	if (atomic_exchange(lock->word, FREE) == AWAITED && lock->may_call)
		syscall(SYS_futex, lock->word, FUTEX_WAKE_PRIVATE, 1);
	pthread_setcancelstate(lock->cancel_state, NULL);
	if (lock->may_call)
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &lock->signals, NULL,
			sizeof(lock->signals));
	errno = lock->saved_errno;
}

void *kl_memory_create(size_t size_bytes)
{
	if (!kl_sandbox_allows(KL_CALLS_BASIC))
		return NULL;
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
	if (memory && kl_sandbox_allows(KL_CALLS_ADVICE))
		madvise(memory, size_bytes, MADV_WIPEONFORK);
	errno = saved_errno;
	return memory;
}

void kl_memory_destroy(void *memory, size_t size_bytes)
{
	if (memory && kl_sandbox_allows(KL_CALLS_BASIC))
		munmap(memory, size_bytes);
}
