// Calls that an extension module reports itself, through PyMonitoring_Fire*. Cython does so from
// Python 3.13 on, for code that was compiled for profiling.
//
// Unlike the interpreter's, these events need not be balanced: Cython reports the end of a failing
// cpdef function twice, and none for a return within `with nogil`. So each thread has a list of its
// open calls of this kind, and is kept on the slow path while it has any.
//
// `stack` is the address of the callback's frame on the native stack.
#ifndef KL_RECORD_PYTHON_EXTENSION_H
#define KL_RECORD_PYTHON_EXTENSION_H

#include "record/python/code.h"

struct kl_extension_call;

// The facts must be current.
void kl_extension_enter(union kl_code_facts facts, uintptr_t stack);
void kl_extension_exit(union kl_code_facts facts);

// These come before the interpreter's own events, on a thread with a list.
void kl_extension_before_enter(uintptr_t stack);
void kl_extension_before_exit(void);

// Ends the calls that the running Python function has made.
void kl_extension_end_returned(void);

// Frees a list, without ending its calls.
void kl_extension_calls_destroy(struct kl_extension_call *calls);

#endif
