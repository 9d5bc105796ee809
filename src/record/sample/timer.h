// A thread's processor time as the kernel's ticks count it, and a timer on that. It is all by
// system calls, since the C library's timers may allocate.
#ifndef KL_RECORD_SAMPLE_TIMER_H
#define KL_RECORD_SAMPLE_TIMER_H

#include "base/compiler.h"

struct kl_tick_times {
	int64_t user_ns, kernel_ns;
};

// `tid` is a thread of this process, or 0 for the calling one.
struct kl_tick_times kl_timer_read(int32_t tid);
int64_t kl_timer_read_exactly(int32_t tid); // Both parts together, as the scheduler counts them.

int64_t kl_timer_tick_ns(void);

// Whether a timer can count the kernel's time, and still interrupt no system call.
bool kl_timer_sees_kernel(void);

// Its signals carry `value`. Returns -1 on failure.
int kl_timer_create(int32_t tid, void *value);

// An interval of 0 stops it.
void kl_timer_set(int timer, int64_t interval_ns);
void kl_timer_destroy(int timer);

#endif
