// Memory belongs to a context, and is counted for the first of its devices.
#include "record/opencl/call.h"
#include "record/session.h"

enum {
	MAX_DEVICES = 256
};

static uint32_t first_device(const struct kl_cl_call *call)
{
	const cl_icd_dispatch *next = &kl_cl_next[call->loader];
	cl_device_id devices[MAX_DEVICES];
	if (next->clGetContextInfo(call->arguments[0], CL_CONTEXT_DEVICES, sizeof(devices), devices,
				   NULL) != CL_SUCCESS)
		return 0;
	return kl_cl_device_name(next, devices[0]);
}

static void on_destroy(cl_mem memory, void *data KL_UNUSED)
{
	kl_gpu_freed((uintptr_t)memory);
}

static void count_object(const struct kl_cl_call *call, kl_word memory)
{
	const cl_icd_dispatch *next = &kl_cl_next[call->loader];
	size_t size_bytes = 0;
	cl_mem parent = NULL;
	next->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof(size_bytes), &size_bytes, NULL);
	// An image may be a view of a buffer.
	next->clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(void *), &parent,
				 NULL);
	if (!parent &&
	    next->clSetMemObjectDestructorCallback(memory, on_destroy, NULL) == CL_SUCCESS)
		kl_gpu_allocated(first_device(call), (uintptr_t)memory, size_bytes);
}

static void count_shared(const struct kl_cl_call *call, kl_word memory)
{
	kl_gpu_allocated(first_device(call), (uintptr_t)memory, (uintptr_t)call->arguments[2]);
}

static kl_word allocate(struct kl_cl_call *call, void (*count)(const struct kl_cl_call *, kl_word))
{
	bool is_recorded = kl_gpu_call_begin(&call->function->gpu);
	kl_word memory = kl_cl_invoke(call);
	if (memory && kl_session_is_open())
		count(call, memory);
	if (is_recorded)
		kl_gpu_call_end(&call->function->gpu);
	return memory;
}

kl_word kl_cl_create_memory(struct kl_cl_call *call)
{
	return allocate(call, count_object);
}

kl_word kl_cl_allocate_shared(struct kl_cl_call *call)
{
	return allocate(call, count_shared);
}

kl_word kl_cl_free_shared(struct kl_cl_call *call)
{
	kl_gpu_freed((uintptr_t)call->arguments[1]);
	return kl_cl_forward(call);
}
