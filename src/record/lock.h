// The recorder's one lock, for slow paths, and its memory. The recorder never calls malloc: it may
// be entered from a signal handler, or from the program's own allocator.
#ifndef KL_RECORD_LOCK_H
#define KL_RECORD_LOCK_H

#include "base/compiler.h"

struct kl_lock {
	_Atomic uint32_t *word;
	uint64_t signals;
	int cancel_state, saved_errno;
	bool may_call; // Whether it makes system calls.
};

// Holds the lock to the end of the scope. Meanwhile signals and cancellation are held off, and
// afterwards errno is as before. A forked child finds the lock free.
#define KL_LOCKED()                                                                                \
	KL_SCOPED(kl_lock) struct kl_lock lock_;                                                   \
	kl_lock_acquire(&lock_)

KL_EXPORT void kl_lock_acquire(struct kl_lock *lock);
// The same for another lock.
void kl_lock_acquire_word(struct kl_lock *lock, _Atomic uint32_t *word);
KL_EXPORT void kl_lock_cleanup(struct kl_lock *lock);

// Zeroed pages, or NULL. All keep errno. A forked child sees transient memory zeroed again.
KL_EXPORT void *kl_memory_create(size_t size_bytes);
void *kl_memory_create_transient(size_t size_bytes);
KL_EXPORT void kl_memory_destroy(void *memory, size_t size_bytes);

#endif
