// One call of HIP or CUDA, whichever hook it came through.
#ifndef KL_RECORD_RUNTIME_CALL_H
#define KL_RECORD_RUNTIME_CALL_H

#include "record/runtime/function.h"

struct kl_call {
	struct kl_function *function;
	const void *arguments; // Needed only if the function has a signature.
	bool is_recorded;
	// The rest is for the exit.
	bool has_succeeded, has_work; // The second for a function that need not launch any.
	bool may_be_idle;	      // It may have launched nothing, although it has succeeded.
	int device;		      // The thread's current one.
	uint64_t correlation;
};

// Sets is_recorded. A call that `is_hidden` has its effects, but no row.
void kl_call_begin(struct kl_call *call, bool is_hidden);
void kl_call_end(const struct kl_call *call);

// The address that an allocating call has stored, and the device that one sets.
uint64_t kl_call_result(const struct kl_call *call);
int kl_call_device(const struct kl_call *call);

// While recording is paused: whether work from before may still be on its way.
bool kl_calls_await_work(void);

#endif
