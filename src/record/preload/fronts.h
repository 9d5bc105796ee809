// The vendors' functions that the preloaded library stands in front of. Each passes its call on.
#ifndef KL_RECORD_PRELOAD_FRONTS_H
#define KL_RECORD_PRELOAD_FRONTS_H

#include "base/compiler.h"

struct kl_front {
	const char *name;
	void *function;
	const char *libraries[2]; // How the names of those that may have it begin.
	bool is_cuptis;
	void *_Atomic target;
};

// NULL if there is none of that name.
struct kl_front *kl_front_find(const char *name);

// What dlsym should give for the front's name, where it has found `found`; NULL for nothing.
void *kl_front_offer(struct kl_front *front, void *found);

#endif
