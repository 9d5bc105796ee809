#include <omp-tools.h>

#include "check.h"
#include "record/markers/openmp_abi.h"

SAME(KL_OMPT_PARALLEL_BEGIN, ompt_callback_parallel_begin)
SAME(KL_OMPT_PARALLEL_END, ompt_callback_parallel_end)
SAME(KL_OMPT_IMPLICIT_TASK, ompt_callback_implicit_task)
SAME(KL_OMPT_SYNC_REGION, ompt_callback_sync_region)
SAME(KL_OMPT_BEGIN, ompt_scope_begin)
SAME(KL_OMPT_END, ompt_scope_end)
SAME(KL_OMPT_BARRIER_IMPLICIT, ompt_sync_region_barrier_implicit)
SAME(KL_OMPT_BARRIER_PARALLEL, ompt_sync_region_barrier_implicit_parallel)
SAME(KL_OMPT_TASK_INITIAL, ompt_task_initial)
SAME(sizeof(uint64_t), sizeof(ompt_data_t))
SAME_FIELD(struct kl_ompt_tool, finalize, ompt_start_tool_result_t, finalize)
SAME_FIELD(struct kl_ompt_tool, data, ompt_start_tool_result_t, tool_data)
