#include "spool/switch.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the epoch is the word's first half");

static union kl_switch apply(union kl_switch state, enum kl_switch_action action)
{
	if (action == KL_SWITCH_NUDGE) {
		state.nudge_count++;
		return state;
	}
	if (action == KL_SWITCH_HOLD && state.holder_count++ && kl_switch_is_on(state))
		return state;
	if (action == KL_SWITCH_RELEASE && (!state.holder_count || --state.holder_count))
		return state;
	bool stops = action == KL_SWITCH_STOP || action == KL_SWITCH_RELEASE;
	state.order = (uint16_t)((state.order | 1) + 1 + stops);
	state.stop_count += stops;
	return state;
}

union kl_switch kl_switch_work(struct kl_control *control, enum kl_switch_action action)
{
	union kl_switch old = kl_switch_read(control), new;
	do {
		new = apply(old, action);
		if (new.stop_count != old.stop_count)
			control->stop_ticks[old.stop_count % KL_KEPT_STOPS] =
				kl_ticks(control->settings.use_counter);
	} while (!atomic_compare_exchange_weak(&control->switch_word, &old.word, new.word));
	if (new.order != old.order && kl_switch_is_on(new))
		control->start_count++;
	if (new.order != old.order)
		kl_switch_wake(control);
	return new;
}

uint64_t kl_switch_stop_ticks(const struct kl_control *control, uint16_t seen_count)
{
	uint16_t count = kl_switch_read(control).stop_count;
	if ((uint16_t)(count - seen_count) >= KL_KEPT_STOPS)
		seen_count = (uint16_t)(count - KL_KEPT_STOPS + 1);
	return control->stop_ticks[seen_count % KL_KEPT_STOPS];
}

void kl_switch_wait(struct kl_control *control, uint32_t epoch, int64_t timeout_ns)
{
	int saved_errno = errno;
	struct timespec timeout = { timeout_ns / KL_NS_PER_S, timeout_ns % KL_NS_PER_S };
	syscall(SYS_futex, &control->switch_word, FUTEX_WAIT, epoch, &timeout);
	errno = saved_errno;
}

void kl_switch_wake(struct kl_control *control)
{
	int saved_errno = errno;
	syscall(SYS_futex, &control->switch_word, FUTEX_WAKE, INT_MAX);
	errno = saved_errno;
}

void kl_switch_to_totals(struct kl_control *control, enum kl_limit cause)
{
	uint32_t none = KL_LIMIT_NONE;
	if (!atomic_compare_exchange_strong(&control->limit, &none, cause))
		return;
	control->limit_ticks = kl_ticks(control->settings.use_counter);
	kl_switch_work(control, KL_SWITCH_NUDGE);
}
