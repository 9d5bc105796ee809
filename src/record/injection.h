// The variables in which OpenCL, CUDA, NVTX, OpenMP and Kokkos look for a tool to load.
#ifndef KL_RECORD_INJECTION_H
#define KL_RECORD_INJECTION_H

#include "base/compiler.h"

#define KL_OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY" // Before Kokkos 3.7.

struct kl_injection;

// NULL if the variable is none of these. It is quick, and works before any constructor.
KL_EXPORT const struct kl_injection *kl_injection_find(const char *name);

// The value that makes the runtime load our library, given the program's own value or NULL. That
// value itself is returned if it names a tool which must be alone, or if ours is not wanted.
KL_EXPORT const char *kl_injection_value(const struct kl_injection *injection, const char *value);

// Sets the variables, in a process whose getenv the preloaded library does not stand in front of.
KL_EXPORT void kl_injection_publish(void);

#endif
