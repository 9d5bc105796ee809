#include "record/events.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/descriptors.h"
#include "record/sandbox.h"
#include "record/thread.h"

bool kl_held_event_is_there(struct kl_held_event event)
{
	uint64_t id;
	return event.fd >= 0 && kl_sandbox_allows(KL_CALLS_COUNTERS) &&
	       !ioctl(event.fd, PERF_EVENT_IOC_ID, &id) && id == event.id;
}

// A filter that the preloaded library has not seen may kill for it too.
bool kl_events_may_open(void)
{
	return kl_sandbox_allows(KL_CALLS_PERF | KL_CALLS_COUNTERS | KL_CALLS_READ |
				 KL_CALLS_LIMITS) &&
	       kl_perf_count_filters() <= kl_control->settings.seccomp_filters;
}

static bool has_leader(const struct kl_counted_events *events)
{
	return events->was_opened && kl_held_event_is_there(events->leader);
}

void kl_events_close(struct kl_counted_events *events)
{
	if (has_leader(events))
		syscall(SYS_close, events->leader.fd);
	for (size_t i = 0; i < KL_MAX_EVENTS; i++)
		kl_descriptor_release_page(events->others[i]);
	*events = (struct kl_counted_events){ 0 };
}

struct kl_held_event kl_held_event_keep(int fd)
{
	struct kl_held_event event = { -1 };
	if (fd < 0)
		return event;
	event.fd = kl_descriptor_copy(fd, F_DUPFD_CLOEXEC);
	ioctl(fd, PERF_EVENT_IOC_ID, &event.id);
	syscall(SYS_close, fd);
	return event;
}

static bool open_group(struct kl_counted_events *events)
{
	events->was_opened = true;
	events->leader.fd = -1;
	for (size_t i = 0; i < kl_events_count(); i++) {
		const struct kl_event_setting *setting = &kl_control->settings.events[i];
		if (!setting->is_available)
			continue;
		int fd = kl_perf_open_counter(setting, events->leader.fd);
		if (events->leader.fd < 0 ? (events->leader = kl_held_event_keep(fd)).fd < 0
					  : !(events->others[i] = kl_descriptor_to_page(fd)))
			return false;
	}
	return events->leader.fd < 0 || !ioctl(events->leader.fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void reopen(struct kl_counted_events *events)
{
	if (events->was_opened && kl_sandbox_allows(KL_CALLS_COUNTERS))
		kl_session_note(KL_SOURCE_EVENTS, KL_STATUS_INCOMPLETE, "",
				"the program closed the descriptor of its perf events, so the "
				"regions that were open then count too little");
	kl_events_close(events);
	if (kl_events_may_open() && open_group(events))
		return;
	kl_events_close(events);
	*events = (struct kl_counted_events){ true, { -1 } };
	kl_session_note(KL_SOURCE_EVENTS, KL_STATUS_INCOMPLETE, "",
			"a thread could not open its perf events, so its regions count nothing; "
			"it is in a sandbox, is one of very many, or needs more of `ulimit -n` or "
			"`ulimit -l`");
}

// When events outnumber the processor's counters, the kernel lets them take turns.
static double find_scale(const struct kl_perf_reading *last, const struct kl_perf_reading *now)
{
	uint64_t enabled_ns = now->enabled_ns - last->enabled_ns,
		 running_ns = now->running_ns - last->running_ns;
	if (running_ns >= enabled_ns)
		return 1;
	kl_session_note(KL_SOURCE_EVENTS, KL_STATUS_INCOMPLETE, "",
			"other perf events had the processor's counters for part of the time, so "
			"counts are scaled estimates; ask for fewer");
	return running_ns ? (double)enabled_ns / (double)running_ns : 0;
}

void kl_events_write_slowly(struct kl_thread *thread)
{
	struct kl_counted_events *events = &thread->events;
	int saved_errno = errno;
	if (!events->was_opened || (events->leader.fd >= 0 && !has_leader(events)))
		reopen(events);
	struct kl_perf_reading now = { 0 };
	bool has_read = events->leader.fd >= 0 &&
			syscall(SYS_read, events->leader.fd, &now, sizeof(now)) > 0;
	errno = saved_errno;
	if (!has_read)
		return;
	struct kl_events_record record = { 0 };
	double scale = find_scale(&events->last, &now);
	for (size_t i = 0, member = 0; i < kl_events_count(); i++)
		if (kl_control->settings.events[i].is_available) {
			uint64_t count = now.values[member] - events->last.values[member];
			record.counts[i] = (uint64_t)((double)count * scale);
			member++;
		}
	// The end of a region has read the clock already.
	if (kl_thread_write(thread, KL_RECORD_EVENTS, 0, thread->last_ticks, &record,
			    kl_events_count() * sizeof(*record.counts)))
		events->last = now;
	else
		kl_session_drop(KL_SOURCE_EVENTS);
}
