#include "collect/clockwork.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/disk.h"
#include "base/file.h"
#include "base/thread.h"
#include "spool/switch.h"

#define SCHEDULE_FILE "schedule"
#define DISK_INTERVAL_NS (100 * KL_NS_PER_MS)
#define NUDGE_INTERVAL_NS (5 * KL_NS_PER_S)
#define NEVER INT64_MAX

// The budget is lowered to what the disk has room for, and the recorders keep to that.
static void check_disk(struct kl_clockwork *clockwork)
{
	struct kl_control *control = clockwork->spool->control;
	struct statvfs disk;
	if (statvfs(clockwork->directory, &disk))
		return;
	// A fifth goes to the spool, which may be on the same disk.
	control->room_bytes = clockwork->written_bytes + kl_disk_spare_bytes(&disk) / 5 * 4;
	if (control->spent_bytes > control->room_bytes)
		kl_switch_to_totals(control, KL_LIMIT_OUTPUT_DISK);
}

// Without room for it, a collector that takes over starts the times afresh.
static void save_schedule(const struct kl_clockwork *clockwork)
{
	if (!clockwork->delay_ns && !clockwork->duration_ns)
		return;
	KL_SCOPED(close)
	int fd = kl_spool_open_file(clockwork->spool, SCHEDULE_FILE, O_WRONLY | O_CREAT);
	kl_write_all(fd, &clockwork->schedule, sizeof(clockwork->schedule), 0);
}

struct kl_error *kl_clockwork_init(struct kl_clockwork *clockwork, const struct kl_spool *spool,
				   const char *output)
{
	const struct kl_settings *settings = &spool->control->settings;
	KL_SCOPED(free) char *copy = strdup(output);
	*clockwork = (struct kl_clockwork){ spool, settings->delay_ns, settings->duration_ns,
					    .directory = copy ? strdup(dirname(copy)) : NULL };
	if (!clockwork->directory)
		return kl_error_nomem();
	KL_SCOPED(close) int fd = kl_spool_open_file(spool, SCHEDULE_FILE, O_RDONLY);
	if (fd < 0 || !kl_read_all(fd, &clockwork->schedule, sizeof(clockwork->schedule), 0)) {
		clockwork->schedule = (struct kl_schedule){
			clockwork->delay_ns ? kl_now_ns() + clockwork->delay_ns : NEVER, NEVER, -1
		};
		save_schedule(clockwork);
	}
	check_disk(clockwork);
	return NULL;
}

// Starts the recording if that is due, and finds when it is to stop. Returns the switch's state.
static union kl_switch update_schedule(struct kl_clockwork *clockwork, int64_t now_ns)
{
	struct kl_control *control = clockwork->spool->control;
	struct kl_schedule *schedule = &clockwork->schedule, before = *schedule;
	union kl_switch state = kl_switch_read(control);
	if (now_ns >= schedule->start_ns) {
		state = kl_switch_work(control, KL_SWITCH_START);
		schedule->start_ns = NEVER;
	}
	// Each start, whoever gives it, lasts for the duration.
	if (state.order != schedule->timed_order) {
		schedule->timed_order = state.order;
		bool is_timed = clockwork->duration_ns && kl_switch_is_on(state);
		schedule->stop_ns = is_timed ? now_ns + clockwork->duration_ns : NEVER;
	}
	uint32_t own_starts = control->own_start_count;
	if (clockwork->duration_ns && own_starts != schedule->timed_starts) {
		schedule->timed_starts = own_starts;
		schedule->stop_ns = now_ns + clockwork->duration_ns;
	}
	if (memcmp(schedule, &before, sizeof(before)) != 0)
		save_schedule(clockwork);
	return state;
}

static void *keep_time(void *data)
{
	struct kl_clockwork *clockwork = data;
	struct kl_control *control = clockwork->spool->control;
	const struct kl_schedule *schedule = &clockwork->schedule;
	for (int64_t nudge_ns = 0, disk_ns = 0; !clockwork->must_end;) {
		int64_t now_ns = kl_now_ns();
		union kl_switch state = update_schedule(clockwork, now_ns);
		if (now_ns >= schedule->stop_ns) {
			kl_switch_work(control, KL_SWITCH_STOP);
			continue;
		}
		if (now_ns >= nudge_ns && control->folding_count) {
			state = kl_switch_work(control, KL_SWITCH_NUDGE);
			nudge_ns = now_ns + NUDGE_INTERVAL_NS;
		}
		if (now_ns >= disk_ns) {
			check_disk(clockwork);
			disk_ns = now_ns + DISK_INTERVAL_NS;
		}
		if (state.order == schedule->timed_order)
			kl_switch_wait(
				control, state.epoch,
				KL_MIN(KL_MIN(schedule->start_ns, schedule->stop_ns), disk_ns) -
					now_ns);
	}
	return NULL;
}

void kl_clockwork_start(struct kl_clockwork *clockwork)
{
	if (clockwork->is_running || clockwork->must_end)
		return;
	clockwork->is_running = kl_start_thread(&clockwork->thread, keep_time, clockwork);
	clockwork->must_end = !clockwork->is_running;
	if (!clockwork->is_running && (clockwork->delay_ns || clockwork->duration_ns))
		kl_control_note(clockwork->spool->control, KL_SOURCE_CAPTURE, KL_STATUS_INCOMPLETE,
				"", "no thread could be started to keep --delay and --duration");
}

void kl_clockwork_deinit(struct kl_clockwork *clockwork)
{
	clockwork->must_end = true;
	if (clockwork->is_running) {
		kl_switch_work(clockwork->spool->control, KL_SWITCH_NUDGE);
		kl_switch_wake(clockwork->spool->control);
		pthread_join(clockwork->thread, NULL);
	}
	clockwork->is_running = false;
	free(kl_take(clockwork->directory));
}
