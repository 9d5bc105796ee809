// The sampler's two signals, which spool/perf.h names. Whatever is not the sampler's goes on to the
// handler that the program or the C library has set.
#ifndef KL_RECORD_SAMPLE_SIGNAL_H
#define KL_RECORD_SAMPLE_SIGNAL_H

#include "spool/perf.h"

// Returns whether the signal was the sampler's. It runs with all signals blocked.
typedef bool kl_signal_taker(const siginfo_t *info, const ucontext_t *context);

// Takes the signal of ticks, and `with_perf` the other too. Call it again in a forked child. It
// needs the lock, as do the next two.
void kl_signal_take(kl_signal_taker *taker, bool with_perf);

// Gives both back, once nothing sends them.
void kl_signal_give_back(void);

// Discards the pending perf signals of all threads, the program's own included.
void kl_signal_discard_all(void);

// Discards the calling thread's pending perf signal, if that is the sampler's.
void kl_signal_discard_own(void);

KL_EXPORT extern _Atomic bool kl_signal_has_ticks, kl_signal_has_perf;
KL_EXPORT extern KL_FAST_TLS bool kl_signal_is_changing; // The call of sigaction is the sampler's.

// What sigaction does for the perf signal, once that is taken. Either may be NULL.
KL_EXPORT void kl_signal_change(const struct sigaction *action, struct sigaction *ret_old);

// Whether the program has a handler for the perf signal, or has replaced the sampler's unseen.
bool kl_signal_is_handled(void);

// What the system call takes, which differs from the C library's.
struct kl_signal_action {
	void *handler;
	uint64_t flags;
	void (*restorer)(void);
	uint64_t mask;
};

// The same as kl_signal_change, for the signal of ticks.
KL_EXPORT void kl_signal_change_ticks(const struct kl_signal_action *action,
				      struct kl_signal_action *ret_old);

// Takes the signal of ticks again, if the C library has set a handler since.
KL_EXPORT void kl_signal_retake_ticks(void);

// The signal of ticks, on the calling thread.
void kl_signal_unblock(void);

#endif
