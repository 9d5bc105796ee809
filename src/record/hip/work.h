#ifndef KL_RECORD_HIP_WORK_H
#define KL_RECORD_HIP_WORK_H

#include "record/hip/abi.h"

// The correlation of a call that is not recorded, whose work is left out too.
#define KL_HIP_UNRECORDED UINT64_MAX

// Records finished work. Unless it `is_trusted`, the record may have any layout.
void kl_hip_add_work(uint32_t operation, const struct kl_hip_record *record, bool is_trusted);

#endif
