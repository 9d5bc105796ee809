// The variables through which a new program joins a recording. Nothing here allocates, so it can
// run between vfork and exec.
#ifndef KL_SPOOL_ENVIRONMENT_H
#define KL_SPOOL_ENVIRONMENT_H

#include "spool/control.h"

// Files in the package directory.
#define KL_PRELOAD_FILE "libkernlight-preload.so"
#define KL_LAYER_FILE "libkernlight-opencl.so"
#define KL_MPI_FILE "libkernlight-mpi.so"
#define KL_HIP_FILE "libkernlight-hip.so"
#define KL_ROCPROFILER_FILE "libkernlight-rocprofiler.so"
#define KL_CUDA_FILE "libkernlight-cuda.so"
#define KL_MARKERS_FILE "libkernlight-markers.so"
#define KL_FILTERS_FILE "libkernlight-filters.so"
#define KL_BOOT_DIRECTORY "_boot"

#define KL_CUDA_VARIABLE "CUDA_INJECTION64_PATH"
#define KL_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define KL_KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define KL_OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY" // Before Kokkos 3.7.
#define KL_ROCPROFILER_VARIABLE "ROCP_TOOL_LIBRARIES"

// Whether the variables lead to a recording other than this one.
bool kl_environment_joins_another(const struct kl_control *control, char *const *variables);

// The memory that kl_environment_build needs, or 0 if `variables` can be used as they are.
size_t kl_environment_bytes(const struct kl_control *control, char *const *variables, bool preload);

// Returns `variables` with ours added; without `preload`, our part of LD_PRELOAD is taken out.
char **kl_environment_build(const struct kl_control *control, char *const *variables, bool preload,
			    void *memory);

#endif
