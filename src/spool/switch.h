// The switch that turns a whole recording on and off. Any process may work it, at any time.
//
// Its low half is the epoch, which every event compares with the one that its thread has seen. So
// any change of the epoch makes each thread look at the control file before its next event.
#ifndef KL_SPOOL_SWITCH_H
#define KL_SPOOL_SWITCH_H

#include "spool/control.h"

union kl_switch {
	uint64_t word;
	struct {
		uint16_t order; // A count of the orders given, above a bit that is set for "off".
		uint16_t nudge_count;
		uint16_t stop_count;
		uint16_t holder_count; // Open capture ranges.
	};
	uint32_t epoch;
};

enum kl_switch_action {
	KL_SWITCH_START,
	KL_SWITCH_STOP,
	KL_SWITCH_HOLD, // On, until the last holder releases it.
	KL_SWITCH_RELEASE,
	KL_SWITCH_NUDGE, // Changes only the epoch.
};

static inline union kl_switch kl_switch_read(const struct kl_control *control)
{
	return (union kl_switch){ atomic_load_explicit(&control->switch_word,
						       memory_order_acquire) };
}

static inline bool kl_switch_is_on(union kl_switch state)
{
	return !(state.order & 1);
}

// All are async-signal-safe, and keep errno.
union kl_switch kl_switch_work(struct kl_control *control, enum kl_switch_action action);

// The time of the first stop after this many; or, if that is forgotten, of the oldest known.
uint64_t kl_switch_stop_ticks(const struct kl_control *control, uint16_t seen_count);

// Waits until the epoch is not this one, kl_switch_wake is called, or the time has passed.
void kl_switch_wait(struct kl_control *control, uint32_t epoch, int64_t timeout_ns);
void kl_switch_wake(struct kl_control *control);

// From now on, calls go only into the totals. The first cause is kept.
void kl_switch_to_totals(struct kl_control *control, enum kl_limit cause);

#endif
