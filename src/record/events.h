// --events: perf events that are counted on a thread, and read where its regions begin and end.
#ifndef KL_RECORD_EVENTS_H
#define KL_RECORD_EVENTS_H

#include "record/session.h"
#include "spool/perf.h"

struct kl_thread;

// A zeroed one has not been opened yet.
struct kl_counted_events {
	bool was_opened;
	int leader; // The one descriptor that the recorder keeps; or -1.
	uint64_t leader_id;
	void *others[KL_MAX_EVENTS];
	struct kl_perf_reading last;
};

static inline bool kl_events_are_wanted(void)
{
	return kl_control->settings.event_count;
}

void kl_events_write_slowly(struct kl_thread *thread);

static inline void kl_events_write(struct kl_thread *thread)
{
	if (kl_unlikely(kl_events_are_wanted()))
		kl_events_write_slowly(thread);
}

void kl_events_close(struct kl_counted_events *events);

#endif
