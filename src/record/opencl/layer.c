// The OpenCL loader layer: its entry points, and a dispatch table for each loader that it
// serves.
#include <string.h>

#include "record/opencl/call.h"
#include "record/session.h"

// From CL/cl_layer.h, which older distributions lack.
enum {
	LAYER_API_VERSION = 0x4240,
	LAYER_NAME = 0x4241,
	LAYER_API_VERSION_100 = 100,
};

KL_EXPORT cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *ret_size);
KL_EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *ret_count,
			     const cl_icd_dispatch **ret);

KL_EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *next,
					   cl_uint *ret_count, const cl_icd_dispatch **ret,
					   const cl_ulong *properties);
KL_EXPORT cl_int clDeinitLayer(void);

cl_icd_dispatch kl_cl_next[KL_CL_MAX_LOADERS];

static const struct kl_gpu_runtime runtime = { KL_SOURCE_OPENCL };

// clang-format off
#define EACH_0(item, none) none
#define EACH_1(item, none) item(0)
#define EACH_2(item, none) EACH_1(item, none), item(1)
#define EACH_3(item, none) EACH_2(item, none), item(2)
#define EACH_4(item, none) EACH_3(item, none), item(3)
#define EACH_5(item, none) EACH_4(item, none), item(4)
#define EACH_6(item, none) EACH_5(item, none), item(5)
#define EACH_7(item, none) EACH_6(item, none), item(6)
#define EACH_8(item, none) EACH_7(item, none), item(7)
#define EACH_9(item, none) EACH_8(item, none), item(8)
#define EACH_10(item, none) EACH_9(item, none), item(9)
#define EACH_11(item, none) EACH_10(item, none), item(10)
#define EACH_12(item, none) EACH_11(item, none), item(11)
#define EACH_13(item, none) EACH_12(item, none), item(12)
#define EACH_14(item, none) EACH_13(item, none), item(13)
#define PARAMETER(index) kl_word word##index
#define ARGUMENT(index) word##index
#define STORED(index) arguments[index]
#define ZERO(index) 0

#define PLAIN(name, count) FUNCTION(name, count, kl_cl_forward, NULL)
#define SPECIAL(name, count, handler) FUNCTION(name, count, kl_cl_##handler, NULL)
#define LAUNCH(name, count, describer) FUNCTION(name, count, kl_cl_launch, kl_cl_describe_##describer)

#define ENTRY(name, count, loader)                                                                 \
	static kl_word name##_##loader(EACH_##count(PARAMETER, void))                              \
	{                                                                                          \
		kl_word arguments[] = { EACH_##count(ARGUMENT, NULL) };                            \
		return name##_function.handle(                                                     \
			&(struct kl_cl_call){ &name##_function, loader, arguments });              \
	}
// The typedef does not compile if the count is wrong.
#define FUNCTION(name, count, handler, describer)                                                  \
	typedef __typeof__(kl_cl_next->name(EACH_##count(ZERO, ))) name##_result;                  \
	static struct kl_cl_function name##_function = {                                           \
		{ &runtime, #name }, offsetof(cl_icd_dispatch, name), count, handler, describer }; \
	ENTRY(name, count, 0) ENTRY(name, count, 1) ENTRY(name, count, 2) ENTRY(name, count, 3)
#include "record/opencl/functions.def"
#undef FUNCTION

static const struct {
	size_t offset;
	void *entries[KL_CL_MAX_LOADERS];
} functions[] = {
#define FUNCTION(name, count, handler, describer)                                                  \
	{ offsetof(cl_icd_dispatch, name), { name##_0, name##_1, name##_2, name##_3 } },
#include "record/opencl/functions.def"
};

#define INVOKE(count)                                                                              \
	case count:                                                                                \
		return ((kl_word (*)(EACH_##count(PARAMETER, void)))target)(EACH_##count(STORED, ));

kl_word kl_cl_invoke(const struct kl_cl_call *call)
{
	void *target = *(void **)((char *)&kl_cl_next[call->loader] + call->function->offset);
	kl_word *arguments = call->arguments;
	switch (call->function->argument_count) {
	INVOKE(0) INVOKE(1) INVOKE(2) INVOKE(3) INVOKE(4) INVOKE(5) INVOKE(6) INVOKE(7) INVOKE(8)
	INVOKE(9) INVOKE(10) INVOKE(11) INVOKE(12) INVOKE(13) INVOKE(14)
	}
	__builtin_unreachable();
}
// clang-format on

kl_word kl_cl_forward(struct kl_cl_call *call)
{
	if (!kl_gpu_call_begin(&call->function->gpu))
		return kl_cl_invoke(call);
	kl_word result = kl_cl_invoke(call);
	kl_gpu_call_end(&call->function->gpu);
	return result;
}

kl_word kl_cl_get_extension(struct kl_cl_call *call)
{
	kl_word function = kl_cl_forward(call);
	const char *name = call->arguments[call->function->argument_count - 1];
	if (function && !strcmp(name, "clEnqueueCommandBufferKHR"))
		kl_session_note(KL_SOURCE_OPENCL, KL_STATUS_NOTE, "",
				"the program looked up cl_khr_command_buffer; work in command "
				"buffers bypasses the loader, and is not recorded");
	return function;
}

cl_int kl_cl_answer(const void *answer, size_t answer_bytes, size_t size, void *value,
		    size_t *ret_size)
{
	if (value && size < answer_bytes)
		return CL_INVALID_VALUE;
	if (value)
		memcpy(value, answer, answer_bytes);
	if (ret_size)
		*ret_size = answer_bytes;
	return CL_SUCCESS;
}

cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *ret_size)
{
	static const cl_uint version = LAYER_API_VERSION_100;
	static const char title[] = "kernlight";
	if (name == LAYER_NAME)
		return kl_cl_answer(title, sizeof(title), size, value, ret_size);
	if (name == LAYER_API_VERSION)
		return kl_cl_answer(&version, sizeof(version), size, value, ret_size);
	return CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *ret_count,
		   const cl_icd_dispatch **ret)
{
	static cl_icd_dispatch tables[KL_CL_MAX_LOADERS];
	static _Atomic size_t loader_count;
	if (!next || !ret_count || !ret)
		return CL_INVALID_VALUE;
	// Two installs may both have put their layer on the list; one must do the recording.
	if (!kl_gpu_claim_runtime(&runtime))
		return CL_INVALID_OPERATION;
	size_t loader = loader_count++;
	if (loader >= KL_CL_MAX_LOADERS) {
		kl_session_note(KL_SOURCE_OPENCL, KL_STATUS_UNTRACED, "",
				"a process had more than 4 OpenCL loaders; the rest ran untraced");
		return CL_OUT_OF_RESOURCES;
	}

	*ret_count = (cl_uint)KL_MIN(count, sizeof(*next) / sizeof(void *));
	memcpy(&kl_cl_next[loader], next, *ret_count * sizeof(void *));
	tables[loader] = kl_cl_next[loader];
	for (size_t i = 0; i < KL_COUNT(functions); i++) {
		void **entry = (void **)((char *)&tables[loader] + functions[i].offset);
		if (*entry)
			*entry = functions[i].entries[loader];
	}
	*ret = &tables[loader];
	return CL_SUCCESS;
}

// Newer loaders, such as that in pyopencl's wheels, reject a layer that lacks this form.
cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *next, cl_uint *ret_count,
				 const cl_icd_dispatch **ret, const cl_ulong *properties KL_UNUSED)
{
	return clInitLayer(count, next, ret_count, ret);
}

// The library stays loaded, and its tables valid, for callbacks that come later.
cl_int clDeinitLayer(void)
{
	return CL_SUCCESS;
}
