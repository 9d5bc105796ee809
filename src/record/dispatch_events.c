#include "record/dispatch_events.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernlight/kernlight.h"
#include "record/events.h"
#include "record/lock.h"

static struct kl_held_event events[KL_MAX_EVENTS];
static _Atomic pid_t owner;

void kl_dispatch_events_open(void)
{
	if (!kl_control->settings.dispatch_events || !kl_events_may_open())
		return;
	int saved_errno = errno;
	for (size_t i = 0; i < kl_events_count(); i++) {
		if (owner && kl_held_event_is_there(events[i]))
			syscall(SYS_close, events[i].fd);
		events[i] = kl_held_event_keep(
			kl_perf_open_process_counter(&kl_control->settings.events[i]));
	}
	owner = getpid();
	errno = saved_errno;
}

void kl_dispatch_events_write_slowly(void)
{
	if (owner != getpid()) {
		KL_LOCKED();
		if (owner != getpid())
			kl_dispatch_events_open();
	}
	int saved_errno = errno;
	for (size_t i = 0; i < kl_events_count(); i++) {
		const struct kl_event_setting *setting = &kl_control->settings.events[i];
		char name[sizeof(KL_EVENT_COUNTER) + sizeof(setting->name)] = KL_EVENT_COUNTER;
		memcpy(name + strlen(name), setting->name, sizeof(setting->name));
		struct kl_perf_reading now = { 0 };
		if (!setting->is_available)
			continue;
		if (!owner || !kl_held_event_is_there(events[i]) ||
		    syscall(SYS_read, events[i].fd, &now, sizeof(now)) <= 0) {
			kl_session_note(KL_SOURCE_EVENTS, KL_STATUS_INCOMPLETE, "",
					"a process could not open its perf events, or closed them");
			continue;
		}
		// With an inherited event, the two times are not read at one instant.
		if (now.running_ns < now.enabled_ns - now.enabled_ns / 50)
			kl_session_note(
				KL_SOURCE_EVENTS, KL_STATUS_INCOMPLETE, "",
				"other perf events had the processor's counters for part of the "
				"time, so counts are too low");
		kl_counter(name, (double)*now.values);
	}
	errno = saved_errno;
}
