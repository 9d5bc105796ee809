// ROCTx, of either library. The preloaded library defines its functions, and records through these.
#ifndef KL_RECORD_MARKERS_ROCTX_H
#define KL_RECORD_MARKERS_ROCTX_H

#include "base/compiler.h"

KL_EXPORT void roctxMarkA(const char *message);
KL_EXPORT int roctxRangePushA(const char *message);
KL_EXPORT int roctxRangePop(void);
KL_EXPORT uint64_t roctxRangeStartA(const char *message);
KL_EXPORT void roctxRangeStop(uint64_t id);
KL_EXPORT int roctxNameOsThread(const char *name);
KL_EXPORT int roctxProfilerPause(uint64_t tid);
KL_EXPORT int roctxProfilerResume(uint64_t tid);

struct kl_roctx {
	void (*mark)(const char *message);
	int (*push)(const char *message);
	int (*pop)(void);
	uint64_t (*start)(const char *message, uint64_t id); // Chooses the id if it is 0.
	void (*stop)(uint64_t id);
	void (*name_thread)(const char *name);
};
KL_EXPORT extern const struct kl_roctx kl_roctx;

#endif
