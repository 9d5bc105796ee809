// --dispatch-events: perf events that are counted for the whole process, and whose running counts
// are recorded as counters before and after each region, and each kernel of a CPU device.
#ifndef KL_RECORD_DISPATCH_EVENTS_H
#define KL_RECORD_DISPATCH_EVENTS_H

#include "record/session.h"

static inline bool kl_dispatch_events_are_wanted(void)
{
	return kl_unlikely(kl_session_is_recording() && kl_control->settings.dispatch_events);
}

// Threads that were started before this are not counted.
void kl_dispatch_events_open(void);

// The thread must not be claimed.
KL_EXPORT void kl_dispatch_events_write_slowly(void);

static inline void kl_dispatch_events_write(void)
{
	if (kl_dispatch_events_are_wanted())
		kl_dispatch_events_write_slowly();
}

#endif
