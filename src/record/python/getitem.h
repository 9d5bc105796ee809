// Keeps CPython 3.11 from calling __getitem__ behind the frame evaluator's back.
#ifndef KL_RECORD_PYTHON_GETITEM_H
#define KL_RECORD_PYTHON_GETITEM_H

#include <stdbool.h>

// Compiles what kl_getitem_expose runs, since compiling is an audit event. It may leave an
// exception.
void kl_getitem_prepare(void);

// From now on, every call of a __getitem__ reaches the evaluator. False, perhaps with an exception,
// if that could not be brought about.
bool kl_getitem_expose(void);

#endif
