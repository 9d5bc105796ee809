// PyTorch's operators as regions, through a global RecordFunction callback. That sees every thread
// and the backward pass, and leaves the dispatcher, the compiler and torch.profiler as they are.
#ifndef KL_RECORD_PYTHON_TORCH_H
#define KL_RECORD_PYTHON_TORCH_H

#include "record/python/cpython.h"

// Follows the settings: observes operators from the moment that torch is imported, or stops.
void kl_torch_configure(void);

// The module's function observe_torch(torch), for when the import is complete.
PyObject *kl_torch_observe(PyObject *module, PyObject *package);

#endif
