// Finds spools whose collector is dead.
#ifndef KL_SPOOL_STALE_H
#define KL_SPOOL_STALE_H

#include <sys/types.h>

#include "spool/directory.h"

struct kl_stale_spool {
	char path[KL_PATH_BYTES];
	int64_t changed_ns;
};

struct kl_stale_spools {
	struct kl_stale_spool *items;
	size_t count, capacity;
};

// Adds this user's spools in the directory that no collector holds, keeping the list newest first.
// With NULL, it looks in all the usual places.
struct kl_error *kl_stale_find(const char *directory, struct kl_stale_spools *ret);

// Whether the directory is itself a spool, or what is left of one.
bool kl_is_spool(const char *directory);

// The pid of a process that still writes to the spool, or 0.
pid_t kl_spool_find_writer(const struct kl_spool *spool);

#endif
