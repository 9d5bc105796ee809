// While the collector has to compete for a core, it takes about a twentieth of one, and catches up
// later. The work is the same, but the program's times are not stretched by it. A lower priority
// would do that too, but could not be raised again when the program has ended.
#ifndef KL_COLLECT_COURTESY_H
#define KL_COLLECT_COURTESY_H

#include "base/compiler.h"

// A zeroed one never yields before kl_courtesy_begin. It belongs to one thread.
struct kl_courtesy {
	bool is_on;
	int64_t start_ns, start_cpu_ns; // Moved on by the time between passes.
	int64_t paused_ns, paused_cpu_ns;
	int64_t switches, resume_ns;
};

// Around each pass that may be cut short.
void kl_courtesy_begin(struct kl_courtesy *courtesy);
void kl_courtesy_end(struct kl_courtesy *courtesy);

// Whether to leave the rest for a later pass.
bool kl_courtesy_yields(struct kl_courtesy *courtesy);

#endif
