// The sampler's signal. The program may go on handling it, and gets all that is not the sampler's.
#ifndef KL_RECORD_SAMPLE_SIGNAL_H
#define KL_RECORD_SAMPLE_SIGNAL_H

#include "spool/perf.h"

// Returns whether the signal was the sampler's. It runs with all signals blocked.
typedef bool kl_signal_taker(const siginfo_t *info, const ucontext_t *context);

// For good; call it again in a forked child. Needs the lock.
void kl_signal_take(kl_signal_taker *taker);
KL_EXPORT extern _Atomic bool kl_signal_is_taken;
KL_EXPORT extern KL_FAST_TLS bool kl_signal_is_changing; // The call of sigaction is the sampler's.

// What sigaction does, once the signal is taken. Either may be NULL.
KL_EXPORT void kl_signal_change(const struct sigaction *action, struct sigaction *ret_old);

// On the calling thread.
void kl_signal_unblock(void);

#endif
