// The device work that rocprofiler-sdk reports, and the names that go with it.
#ifndef KL_RECORD_ROCPROFILER_WORK_H
#define KL_RECORD_ROCPROFILER_WORK_H

#include "base/rocprofiler_abi.h"

// The callbacks for the list of agents, and for a full buffer.
int kl_sdk_on_agents(int version, const struct kl_sdk_agent *const *agents, size_t count,
		     void *data);
void kl_sdk_on_buffer(uint64_t context, uint64_t buffer, const struct kl_sdk_header *const *headers,
		      size_t count, void *data, uint64_t dropped);

void kl_sdk_add_kernel(const struct kl_sdk_kernel_symbol *symbol);

#endif
