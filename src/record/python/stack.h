// More C stack for a thread whose recursion would, untraced, have used none. Once a quarter of the
// thread's stack is gone, calls go on in a new segment, which always keeps as much free for C code
// as the whole of a usual stack.
#ifndef KL_RECORD_PYTHON_STACK_H
#define KL_RECORD_PYTHON_STACK_H

#include "base/compiler.h"

// The addresses that count as low are those from `bottom` to `bottom + last`. A stack that is not
// ours to judge, such as a coroutine library's, lies elsewhere.
struct kl_stack_zone {
	uintptr_t bottom, last;
};

extern KL_FAST_TLS struct kl_stack_zone kl_stack_zone;

// Always true until the thread's stack has been measured.
KL_INLINE bool kl_stack_is_low(void)
{
	char here;
	return (uintptr_t)&here - kl_stack_zone.bottom <= kl_stack_zone.last;
}

// Returns false if the stack was measured before.
bool kl_stack_measure(void);

// Calls the function on a new segment. False if there is no memory for one.
bool kl_stack_extend(void *(*function)(void *data), void *data, void **ret);

#endif
