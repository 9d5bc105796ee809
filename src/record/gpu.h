// What a GPU source reports, whatever the vendor: runtime calls, the work that they launch, and
// when that work ran. The collector joins the last two, and relates the device's clock to the
// host's.
#ifndef KL_RECORD_GPU_H
#define KL_RECORD_GPU_H

#include "spool/control.h"

struct kl_gpu_runtime {
	const char *domain;
	enum kl_source source;
};

// One function of a runtime. Keep it in a static variable: its name is looked up once.
struct kl_gpu_function {
	const struct kl_gpu_runtime *runtime;
	const char *text;
	_Atomic uint32_t name;
};

// Returns whether the call is being recorded. If so, end it with exactly one of the next two.
KL_EXPORT bool kl_gpu_call_begin(struct kl_gpu_function *function);
KL_EXPORT void kl_gpu_call_end(const struct kl_gpu_function *function);

// Ends a call that launched work. The caller fills in the queue, kind, device and details. Returns
// the correlation for kl_gpu_op, which must then be called once; or 0 if nothing was recorded.
KL_EXPORT uint64_t kl_gpu_call_launched(const struct kl_gpu_function *function,
					struct kl_launch_record *launch);

// Reports launched work as finished. Any thread may call it, at any later time.
KL_EXPORT void kl_gpu_op(const struct kl_op_record *op);

// Waits for launched work to be reported, while there is progress and for a limited time.
KL_EXPORT void kl_gpu_drain(void);

// Drains when the program exits. Call it once the runtime is loaded, from any thread that uses it.
KL_EXPORT void kl_gpu_drain_at_exit(void);

// Says that a source has hooked its runtime. False if another copy of the source already has.
KL_EXPORT bool kl_gpu_claim_runtime(const struct kl_gpu_runtime *runtime);

// Names, in the health table, each vendor library that is loaded though its source never started.
void kl_gpu_report_unhooked(void);

KL_EXPORT uint32_t kl_gpu_device(const char *name, const char *platform, uint32_t index);

#endif
