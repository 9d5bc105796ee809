#include "record/pause.h"

#include "record/lock.h"
#include "record/sample/sampler.h"
#include "record/thread.h"

enum {
	// Bounds the wait after a wake-up that came just too early.
	WATCH_INTERVAL_MS = 250
};

struct kl_session_state kl_session_state;

static uint16_t seen_stop_count;
static _Atomic bool was_interrupted;

bool kl_session_was_interrupted(void)
{
	return was_interrupted;
}

void kl_pause_note_fork(void)
{
	was_interrupted = true;
}

static void stop(uint64_t ticks)
{
	was_interrupted = true;
	if (atomic_exchange(&kl_session_state.is_on, false))
		kl_threads_stop(ticks);
	kl_pause_publish();
}

void kl_pause_publish(void)
{
	struct kl_process_header *header = kl_process->header;
	if (!header)
		return;
	header->seen_stop_count = seen_stop_count;
	header->seen_switch = (uint32_t)kl_session_state.seen_order << 1 | kl_session_state.is_on;
}

static void take_state(union kl_switch state)
{
	seen_stop_count = state.stop_count;
	was_interrupted |= !kl_switch_is_on(state);
	kl_session_state.is_on = kl_switch_is_on(state);
	kl_session_state.seen_order = state.order;
	kl_pause_publish();
	kl_sampler_wake();
}

void kl_pause_join(void)
{
	take_state(kl_switch_read(kl_control));
	__atomic_store_n(&kl_recording, true, __ATOMIC_SEQ_CST);
}

void kl_pause_leave(void)
{
	// A stop that the process has not yet noticed came first.
	bool is_late = kl_switch_read(kl_control).stop_count != seen_stop_count;
	__atomic_store_n(&kl_recording, false, __ATOMIC_SEQ_CST);
	stop(is_late ? kl_switch_stop_ticks(kl_control, seen_stop_count) : kl_session_ticks());
}

void kl_session_obey(void)
{
	KL_LOCKED();
	union kl_switch state = kl_switch_read(kl_control);
	if (!kl_session_is_attached() || state.order == kl_session_state.seen_order)
		return;
	// The process may have slept through a stop and a start.
	if (state.stop_count != seen_stop_count)
		stop(kl_switch_stop_ticks(kl_control, seen_stop_count));
	take_state(state);
}

void kl_stop(void)
{
	if (!kl_session_is_recording())
		return;
	KL_LOCKED();
	stop(kl_session_ticks());
}

void kl_session_announce_start(void)
{
	if (kl_session_hooks.python.started)
		kl_session_hooks.python.started();
}

void kl_start(void)
{
	if (!kl_session_is_open() || kl_session_is_recording())
		return;
	{
		KL_LOCKED();
		kl_session_state.is_on = kl_session_is_attached();
		kl_pause_publish();
		kl_sampler_wake();
	}
	kl_control->own_start_count++;
	if (kl_control->settings.duration_ns)
		kl_switch_work(kl_control, KL_SWITCH_NUDGE);
	kl_session_announce_start();
	kl_session_wake_watchers();
}

bool kl_session_await_start(void)
{
	uint32_t epoch = kl_switch_read(kl_control).epoch;
	if (kl_session_is_open() && !kl_session_is_recording())
		kl_switch_wait(kl_control, epoch, WATCH_INTERVAL_MS * KL_NS_PER_MS);
	return kl_session_is_recording() || !kl_session_is_open();
}

void kl_session_wake_watchers(void)
{
	kl_switch_wake(kl_control);
}

void kl_session_set_watched(bool is_watched)
{
	KL_LOCKED();
	// A forked child has no file yet, and `ctl` could not wait for it.
	if (is_watched ? kl_process_open() : kl_process->header != NULL)
		kl_process->header->is_watched = is_watched;
}
