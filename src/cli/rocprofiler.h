#ifndef KL_CLI_ROCPROFILER_H
#define KL_CLI_ROCPROFILER_H

#include "base/error.h"

// The path of a rocprofiler-sdk that can be loaded.
struct kl_error *kl_rocprofiler_find(char *ret, size_t size_bytes);

// Finds that, and sets the variables that have it load our tool
// from the package directory. They must not be set otherwise: a program would abort for lack of the
// SDK.
struct kl_error *kl_rocprofiler_enlist(const char *package);

#endif
