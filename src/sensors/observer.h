// A thread of the collector that looks at the recorded processes from outside, through /proc. What
// it sees goes into the spool, so it shares nothing with the collector.
#ifndef KL_SENSORS_OBSERVER_H
#define KL_SENSORS_OBSERVER_H

#include <pthread.h>

#include "spool/directory.h"

// A zeroed one has not started.
struct kl_observer {
	struct kl_spool *spool;
	pthread_t thread;
	bool is_running;
	_Atomic bool must_end;
};

// Only the first call of each does anything.
void kl_observer_start(struct kl_observer *observer, struct kl_spool *spool);
void kl_observer_stop(struct kl_observer *observer);

#endif
