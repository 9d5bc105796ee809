// The arguments of a call that is beginning.
#ifndef KL_RECORD_PYTHON_ARGUMENTS_H
#define KL_RECORD_PYTHON_ARGUMENTS_H

#include "base/buffer.h"
#include "record/python/tracer.h"

// Appends text such as "n=3, name='a', rows=<list of 5>", and runs none of the program's code. The
// full form has the repr of each value, and stars before the names that gather arguments.
void kl_arguments_describe(const struct kl_python_call *call, bool is_full, struct kl_buffer *out);

// A new reference, or NULL.
PyObject *kl_arguments_first(const struct kl_python_call *call);

#endif
