// --events: perf events that are counted on a thread, and read where its regions begin and end.
#ifndef KL_RECORD_EVENTS_H
#define KL_RECORD_EVENTS_H

#include "record/session.h"
#include "spool/perf.h"

struct kl_thread;

// Whether the thread has no more seccomp filters than the launcher, which has tried perf events.
bool kl_events_may_open(void);

// An event's descriptor, or -1.
struct kl_held_event {
	int fd;
	uint64_t id;
};

// Moves the descriptor, which may be -1, out of the program's way.
struct kl_held_event kl_held_event_keep(int fd);

// The program may have closed the descriptor, and opened a file of its own.
bool kl_held_event_is_there(struct kl_held_event event);

// A zeroed one has not been opened yet.
struct kl_counted_events {
	bool was_opened;
	struct kl_held_event leader;
	void *others[KL_MAX_EVENTS];
	struct kl_perf_reading last;
};

static inline bool kl_events_are_wanted(void)
{
	return kl_control->settings.event_count;
}

static inline size_t kl_events_count(void)
{
	return KL_MIN(kl_control->settings.event_count, KL_MAX_EVENTS);
}

void kl_events_write_slowly(struct kl_thread *thread);

static inline void kl_events_write(struct kl_thread *thread)
{
	if (kl_unlikely(kl_events_are_wanted()) && !kl_control->settings.dispatch_events)
		kl_events_write_slowly(thread);
}

void kl_events_close(struct kl_counted_events *events);

#endif
