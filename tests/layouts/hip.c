#include "../standins/hip_headers.h"
#include "check.h"
#include "record/hip/abi.h"

SAME(KL_HIP_DOMAIN_WORK, ACTIVITY_DOMAIN_HIP_OPS)
SAME(KL_HIP_DOMAIN_CALLS, ACTIVITY_DOMAIN_HIP_API)
SAME_FIELD(struct kl_hip_block, correlation, hip_api_data_t, correlation_id)
SAME_PLACE(struct kl_hip_block, arguments, hip_api_data_t, args)
SAME(offsetof(struct kl_hip_block, scratch), sizeof(hip_api_data_t))

#define RECORD(member, field) SAME_FIELD(struct kl_hip_record, member, activity_record_t, field)
RECORD(domain, domain)
RECORD(command, kind)
RECORD(operation, op)
RECORD(correlation, correlation_id)
RECORD(start_ns, begin_ns)
RECORD(end_ns, end_ns)
RECORD(node, device_id)
RECORD(queue, queue_id)
RECORD(size_bytes, bytes)
RECORD(kernel, kernel_name)

SAME(0, hipMemcpyHostToHost)
SAME(1, hipMemcpyHostToDevice)
SAME(2, hipMemcpyDeviceToHost)
SAME(3, hipMemcpyDeviceToDevice)
SAME(1, hipMemLocationTypeDevice)

#define BY(hook, sdk) hook
#define ARGUMENTS(function) __typeof__(((hip_api_data_t *)0)->args.function)

void check_signatures(void)
{
#include "record/hip/signatures.def"
}
