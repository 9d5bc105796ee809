// When a rank fails, mpirun kills the process groups of all others within a moment, and their
// spools are on hosts that the user may not reach again. A guard outside the group then recovers.
#ifndef KL_CLI_GUARD_H
#define KL_CLI_GUARD_H

#include "spool/directory.h"

// A zeroed one has not started.
struct kl_guard {
	pid_t pid;
	int fd;
};

// It forks, so no thread may have started. On a failure there is no guard.
void kl_guard_start(struct kl_guard *guard, struct kl_spool *spool);

// Dismisses it.
void kl_guard_cleanup(struct kl_guard *guard);

#endif
