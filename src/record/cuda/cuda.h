// What the parts of the CUDA source share.
#ifndef KL_RECORD_CUDA_CUDA_H
#define KL_RECORD_CUDA_CUDA_H

#include "record/cuda/abi.h"
#include "record/runtime/flusher.h"
#include "record/runtime/function.h"

#define KL_CUPTI_MEMBER(name, parameters) int(*name) parameters;
extern struct kl_cupti {
	KL_CUPTI_EACH_FUNCTION(KL_CUPTI_MEMBER)
} kl_cupti;

extern const struct kl_gpu_runtime kl_cuda_runtime;
extern struct kl_flusher kl_cuda_flusher;

// library.c: finds the CUPTI that suits the process, fills kl_cupti, and subscribes. If that fails,
// says why in the trace, and returns NULL.
void *kl_cuda_subscribe(void *callback);

// Says in the trace that a function of CUPTI's has failed, if it has, and returns whether.
bool kl_cuda_has_failed(const char *function, int status);
#define KL_CUPTI_FAILS(name, ...) kl_cuda_has_failed("cupti" #name, kl_cupti.name(__VA_ARGS__))

// calls.c
void kl_cuda_on_call(void *data, int domain, uint32_t number, const struct kl_cupti_call *info);
// Forgets the open calls of all threads, whose ends will not be seen.
void kl_cuda_forget_calls(void);
// The thread's calls are ours from now on.
void kl_cuda_ignore_thread(void);

// activity.c
bool kl_cuda_activity_start(void);
void kl_cuda_activity_flush(void); // Unfinished work too.
void kl_cuda_activity_stop(void);
// Turns the timing of device work on or off, as recording is. Call it before a launch.
void kl_cuda_activity_follow(bool is_recording);

// devices.c
void kl_cuda_find_driver(void);
// CUPTI forbids calls to the driver within a callback, so the flusher does the second for the
// first.
void kl_cuda_require_devices(void);
void kl_cuda_identify_devices(void);
uint32_t kl_cuda_name_device(int number);

#endif
