// One intercepted OpenCL call. Every OpenCL argument and result is an integer or a pointer, which
// the supported ABIs pass alike, so all travel as words. The high half of a 32-bit one is
// undefined.
#ifndef KL_RECORD_OPENCL_CALL_H
#define KL_RECORD_OPENCL_CALL_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "record/gpu.h"

enum {
	KL_CL_MAX_LOADERS = 4 // A wheel may bring its own copy beside the system's.
};

typedef void *kl_word;

struct kl_cl_call;
typedef kl_word kl_cl_handler(struct kl_cl_call *call);
typedef void kl_cl_describer(const struct kl_cl_call *call, struct kl_launch_record *launch);

struct kl_cl_function {
	struct kl_gpu_function gpu;
	size_t offset; // In the dispatch table.
	size_t argument_count;
	kl_cl_handler *handle;
	kl_cl_describer *describe;
};

struct kl_cl_call {
	struct kl_cl_function *function;
	size_t loader;
	kl_word *arguments;
};

// Where each loader's calls go on to.
extern cl_icd_dispatch kl_cl_next[KL_CL_MAX_LOADERS];

static inline cl_int kl_cl_status(kl_word result)
{
	return (cl_int)(intptr_t)result;
}

static inline kl_word kl_cl_word(intptr_t value)
{
	return (kl_word)value;
}

// Passes the call on, unrecorded.
kl_word kl_cl_invoke(const struct kl_cl_call *call);

kl_cl_handler kl_cl_forward, kl_cl_launch, kl_cl_create_user_event, kl_cl_get_extension;
kl_cl_handler kl_cl_create_queue, kl_cl_create_queue_with_properties, kl_cl_get_queue_info,
	kl_cl_get_profiling_info;
kl_cl_handler kl_cl_create_memory, kl_cl_allocate_shared, kl_cl_free_shared;

// A describer runs only after the call has succeeded, so it can trust the arguments.
kl_cl_describer kl_cl_describe_kernel, kl_cl_describe_task, kl_cl_describe_native_kernel,
	kl_cl_describe_read_buffer, kl_cl_describe_write_buffer, kl_cl_describe_copy_buffer,
	kl_cl_describe_read_rect, kl_cl_describe_write_rect, kl_cl_describe_copy_rect,
	kl_cl_describe_read_image, kl_cl_describe_write_image, kl_cl_describe_copy_image,
	kl_cl_describe_image_to_buffer, kl_cl_describe_buffer_to_image, kl_cl_describe_copy_shared,
	kl_cl_describe_fill, kl_cl_describe_map, kl_cl_describe_map_shared, kl_cl_describe_unmap,
	kl_cl_describe_migrate;

uint32_t kl_cl_device_name(const cl_icd_dispatch *next, cl_device_id device);

// Answers a query in the way of clGet*Info.
cl_int kl_cl_answer(const void *answer, size_t answer_bytes, size_t size, void *value,
		    size_t *ret_size);

#endif
