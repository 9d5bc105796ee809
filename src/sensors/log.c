#include "sensors/log.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

// An entry that is cut short would shift all later ones, so none follows it.
static void add_entry(void *state, size_t meter, const struct kl_gauges *gauges)
{
	struct kl_sensor_log *log = state;
	struct kl_sensor_entry entry = { meter, *gauges };
	if (!log->has_failed && write(log->fd, &entry, sizeof(entry)) == sizeof(entry))
		return;
	log->has_failed = true;
	log->spool->control->dropped[KL_SOURCE_SENSORS]++;
}

static struct kl_error *start(struct kl_sensor_log *log, int64_t interval_ns)
{
	KL_SCOPED(kl_meters) struct kl_meters meters = { 0 };
	KL_TRY(kl_meters_find(&meters));
	log->fd = kl_spool_open_file(log->spool, KL_SENSORS_FILE, O_WRONLY | O_CREAT | O_APPEND);
	bool is_written = log->fd >= 0 &&
			  kl_write_all(log->fd, &(uint64_t){ meters.count }, sizeof(uint64_t), -1);
	kl_vec_each (meter, &meters)
		is_written = is_written &&
			     kl_write_all(log->fd, &(*meter)->facts, sizeof((*meter)->facts), -1);
	if (!meters.count)
		return NULL;
	return is_written ? kl_poller_start(&meters, interval_ns, add_entry, log, &log->poller)
			  : kl_error_errno("cannot write to the spool");
}

void kl_sensor_log_start(struct kl_sensor_log *log, struct kl_spool *spool)
{
	int64_t interval_ns = spool->control->settings.sensor_interval_ns;
	if (log->spool || interval_ns < KL_POLLER_MIN_INTERVAL_NS)
		return;
	log->spool = spool;
	log->fd = -1;
	struct kl_error *err = start(log, interval_ns);
	spool->control->dropped[KL_SOURCE_SENSORS] += err != NULL;
	kl_error_destroy(err);
}

void kl_sensor_log_stop(struct kl_sensor_log *log)
{
	kl_poller_stop(kl_take(log->poller));
	if (log->spool && log->fd >= 0)
		close(log->fd);
	log->fd = -1;
}
