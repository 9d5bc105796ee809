// A sampled process that is paused has no timers, and one without the preloaded library does not
// see its new threads. A knock sends a thread the perf signal once, when it next runs its own
// code.
#include <errno.h>

#include "base/cleanup.h"
#include "sensors/target.h"
#include "spool/perf.h"

enum {
	DELAY_NS = 50000,
	MAX_KNOCKS = 256, // For each process, to leave the collector descriptors.
};

void kl_knocks_update(struct kl_target *target)
{
	struct kl_control *control = target->spool->control;
	const struct kl_process_header *header = &target->header;
	bool is_wanted = control->settings.use_perf && header->sample_period_ns &&
			 !header->uses_perf_signal && target->is_recording &&
			 (target->lags || !header->sees_quick_exit);
	size_t count = 0;
	kl_vec_each (thread, &target->threads) {
		if (!is_wanted || thread->is_gone) {
			close_cleanup(&thread->knock);
			thread->knock = -1;
			thread->was_knocked = false;
		} else if (!thread->was_knocked && count < MAX_KNOCKS) {
			thread->was_knocked = true;
			thread->knock = kl_perf_open_signal(thread->tid, DELAY_NS, true);
			if (thread->knock < 0 && errno != ESRCH)
				kl_control_note(
					control, KL_SOURCE_SAMPLES, KL_STATUS_INCOMPLETE, "",
					"a thread could not be reached from outside, so its "
					"sampling may have begun late, or never");
		}
		count += thread->knock >= 0;
	}
}
