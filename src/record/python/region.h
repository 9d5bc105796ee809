// kernlight.region: a context manager that any number of threads and tasks may be inside at once.
#ifndef KL_RECORD_PYTHON_REGION_H
#define KL_RECORD_PYTHON_REGION_H

#include "record/python/cpython.h"

// Returns the type, or NULL with an exception set.
PyObject *kl_region_type_create(void);

#endif
