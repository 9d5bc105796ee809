// A muted thread records no function calls, Python or native. Its regions and GPU work go on, and
// the calls that were open end as usual.
#ifndef KL_RECORD_MUTING_H
#define KL_RECORD_MUTING_H

#include <stdatomic.h>

#include "base/compiler.h"

// Whether any thread may be muted.
KL_EXPORT extern _Atomic bool kl_muting_is_used;

// A thread's first call of this, or its first event, gives it the state for new threads.
KL_EXPORT bool kl_muting_is_on(void);

KL_EXPORT void kl_muting_set(bool is_muted, bool also_new_threads);

#endif
