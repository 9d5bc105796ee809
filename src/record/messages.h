// What the source for MPI reports, beyond its calls.
#ifndef KL_RECORD_MESSAGES_H
#define KL_RECORD_MESSAGES_H

#include "record/gpu.h"

// Ends a call that kl_gpu_call_begin began. The caller fills in all but the time.
KL_EXPORT void kl_message_end(const struct kl_gpu_function *function,
			      struct kl_message_record *message);

KL_EXPORT void kl_message_set_rank(int rank, int size);

#endif
