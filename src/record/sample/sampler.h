// --sample: what interrupts each running thread, and the handler that takes its stack.
//
// A timer on a thread's processor time fires at the kernel's ticks. Each tick says whether it fell
// in the kernel. From a thread's first tick on, a perf event adds the rate that ticks cannot
// give, where that is allowed.
#ifndef KL_RECORD_SAMPLE_SAMPLER_H
#define KL_RECORD_SAMPLE_SAMPLER_H

#include <signal.h>

#include "spool/perf.h"

// These four need the lock, and do nothing unless the recording is sampled.
void kl_sampler_start(void); // For all threads, on joining a recording.
void kl_sampler_add_thread(void);
void kl_sampler_wake(void); // After a change of the switch.
void kl_sampler_publish(void);

void kl_sampler_enter_child(void);

// What a thread is to run.
struct kl_thread_start {
	void *function, *argument;
};

// Keeps that for a thread that is about to be made. NULL if it will not be sampled. The new thread
// calls the second function; if there is none, the caller calls the third.
KL_EXPORT void *kl_sampler_expect_thread(struct kl_thread_start start);
KL_EXPORT struct kl_thread_start kl_sampler_enter_thread(void *expected);
KL_EXPORT void kl_sampler_cancel_thread(void *expected);

#endif
