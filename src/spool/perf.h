// Perf events, as the recorder and the launcher both open them. All is async-signal-safe.
// What opens an event returns a descriptor, or -1 with errno set.
#ifndef KL_SPOOL_PERF_H
#define KL_SPOOL_PERF_H

#include <signal.h>

#include "spool/control.h"

// It is ignored by default, so one that outlives its handler does no harm. Few programs use it, and
// it does not pile up while it is blocked.
#define KL_SAMPLE_SIGNAL SIGURG

// A sandbox may kill the thread that opens a perf event. So a program does that only if it has no
// more seccomp filters than the launcher, which has tried it.
int64_t kl_perf_count_filters(void);
static inline bool kl_perf_is_safe(const struct kl_settings *settings)
{
	return kl_perf_count_filters() <= settings->seccomp_filters;
}

// Signals the thread each time that it has run for the period, or only once. That happens only if
// the thread is in its own code, so no system call is interrupted. The code of the signal is
// POLL_IN, or POLL_HUP with `is_once`.
int kl_perf_open_signal(int32_t tid, int64_t period_ns, bool is_once);

// What reading a group's leader gives.
struct kl_perf_reading {
	uint64_t count, enabled_ns, running_ns, values[KL_MAX_EVENTS];
};

// Counts on the calling thread. `leader` is -1 for the first of a group, which starts disabled.
int kl_perf_open_counter(const struct kl_event_setting *event, int leader);

// Counts on this thread and all that it starts later. It is read as a group of one.
int kl_perf_open_process_counter(const struct kl_event_setting *event);

// Keeps an event for as long as the returned page is mapped, and closes the descriptor. A forked
// child does not get the page. NULL on failure.
void *kl_perf_hold(int fd);
void kl_perf_release(void *page);

#endif
