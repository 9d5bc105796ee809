// The arguments of a call that is beginning. None of the program's code is run to show them.
#ifndef KL_RECORD_PYTHON_ARGUMENTS_H
#define KL_RECORD_PYTHON_ARGUMENTS_H

#include "base/buffer.h"
#include "record/python/tracer.h"

// Appends text such as "n=3, name='a', rows=<list of 5>".
void kl_arguments_describe(const struct kl_python_call *call, struct kl_buffer *out);

// A new reference, or NULL.
PyObject *kl_arguments_first(const struct kl_python_call *call);

#endif
