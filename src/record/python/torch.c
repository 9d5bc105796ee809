// PyTorch has no C interface for this, so its C++ functions are found by their mangled names. Its
// own functions for shapes throw on symbolic and nested tensors, and may run Python code, so shapes
// are read from the tensors. The offsets for that are measured, by watching one known call.
#include "record/python/torch.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/buffer.h"
#include "record/annotations.h"

enum {
	SCOPE_COUNT = 10, // at::RecordScope::NUM_SCOPES.
	USER_SCOPE = 7,
	INLINE_DIMENSIONS = 5, // C10_SIZES_AND_STRIDES_MAX_INLINE_SIZE.
	MAX_TENSOR_OFFSET = 96,
	MAX_INPUTS_OFFSET = 320,
	MAX_SHOWN_INPUTS = 32,
};

// c10::IValue. The payload of a tensor is its c10::TensorImpl.
struct value {
	const char *payload;
	uint32_t tag;
};

// c10::ArrayRef<const c10::IValue>.
struct inputs {
	const struct value *items;
	size_t count;
};

// The part of c10::TensorImpl that begins with sizes_and_strides_.
struct extents {
	size_t dimensions;
	union {
		const int64_t *outside;
		int64_t inside[2 * INLINE_DIMENSIONS];
	};
	int64_t storage_offset, element_count;
};

// An at::ObserverContext, which PyTorch keeps until the operator ends, and then deletes.
struct context {
	void (*const *destructors)(void *context);
	struct kl_range range;
};

// at::RecordFunctionCallback.
struct callback {
	struct context **(*start)(struct context **ret, const char *call);
	void (*end)(const char *call, struct context *context);
	double sampling_probability;
	bool scopes[SCOPE_COUNT];
	bool needs_inputs, needs_outputs, needs_ids;
};

static struct {
	uint64_t (*add_callback)(struct callback callback);
	void (*remove_callback)(uint64_t handle);
	const char *(*name_of)(const char *call);
	const void *undefined_tensor;
	uint64_t handle;		      // 0 while nothing is observed.
	size_t inputs_offset, extents_offset; // 0 if unknown.
	uint32_t tensor_tag;
	bool sees_all; // Otherwise only the collectives of gloo, which cost the operators nothing.
} torch;

// The tensor of the known call, while this thread makes it. Its arguments lie below this.
static _Thread_local const char *const *probe;

static void note(enum kl_status status, const char *text)
{
	kl_session_note(
		KL_SOURCE_REGIONS, status,
		kl_control->settings.torch_ops ? "--torch-ops: " : "gloo's collectives: ", text);
}

// Symbolic and nested tensors keep their shapes elsewhere, and leave only zeros here.
static const int64_t *find_sizes(const struct extents *extents)
{
	const int64_t *sizes =
		extents->dimensions > INLINE_DIMENSIONS ? extents->outside : extents->inside;
	for (size_t i = 0; i < extents->dimensions; i++)
		if (sizes[i])
			return sizes;
	return extents->dimensions ? NULL : sizes;
}

static void add_shape(const char *tensor, struct kl_buffer *out)
{
	const struct extents *extents = (const void *)(tensor + torch.extents_offset);
	const int64_t *sizes = find_sizes(extents);
	if (!sizes) {
		kl_buffer_add_text(out, "[?]");
		return;
	}
	kl_buffer_add_byte(out, '[');
	for (size_t i = 0; i < extents->dimensions; i++) {
		kl_buffer_add_text(out, i ? ", " : "");
		kl_buffer_add_integer(out, sizes[i]);
	}
	kl_buffer_add_byte(out, ']');
}

static void describe_inputs(const char *call, struct kl_buffer *out)
{
	const struct inputs *inputs = (const void *)(call + torch.inputs_offset);
	for (size_t i = 0; i < inputs->count; i++) {
		const struct value *input = &inputs->items[i];
		if (input->tag != torch.tensor_tag || input->payload == torch.undefined_tensor)
			continue;
		kl_buffer_add_text(out, out->count ? ", " : "");
		if (i >= MAX_SHOWN_INPUTS) {
			kl_buffer_add_text(out, "...");
			return;
		}
		add_shape(input->payload, out);
	}
}

static void record_shapes(const char *call, const struct kl_node *node)
{
	KL_SCOPED(kl_buffer) struct kl_buffer shapes = { 0 };
	describe_inputs(call, &shapes);
	struct kl_thread *thread = shapes.count ? kl_thread_claim(KL_SOURCE_REGIONS) : NULL;
	if (!thread)
		return;
	if (node == thread->tree.current &&
	    !kl_thread_write_text(thread, KL_RECORD_ARGUMENTS, node->index, node->start_ticks,
				  shapes.items, shapes.count))
		kl_session_drop(KL_SOURCE_REGIONS);
	kl_thread_release(thread);
}

// Only an address within the live stack is followed, so a wrong guess reads nothing unmapped.
static void find_inputs(const char *call)
{
	for (size_t offset = sizeof(void *); offset <= MAX_INPUTS_OFFSET;
	     offset += sizeof(void *)) {
		const struct inputs *inputs = (const void *)(call + offset);
		uintptr_t address = (uintptr_t)inputs->items;
		if (inputs->count != 2 || address < (uintptr_t)__builtin_frame_address(0) ||
		    address > (uintptr_t)probe - 2 * sizeof(struct value) ||
		    inputs->items[0].payload != *probe || inputs->items[1].payload != *probe)
			continue;
		torch.tensor_tag = inputs->items[0].tag;
		torch.inputs_offset = offset;
		return;
	}
}

static struct context *begin_operator(const char *call)
{
	// The complete destructor, which has nothing to do, and the deleting one.
	static void (*const destructors[])(void *context) = { NULL, free };
	struct context *context = malloc(sizeof(*context));
	if (!context) {
		kl_session_drop(KL_SOURCE_REGIONS);
		return NULL;
	}
	const char *text = torch.name_of(call);
	*context = (struct context){ destructors,
				     kl_range_begin_labelled(text, strlen(text), kl_cpython_task(),
							     false, NULL) };
	if (context->range.generation && torch.sees_all && torch.inputs_offset)
		record_shapes(call, context->range.place.node);
	return context;
}

// Returns a std::unique_ptr, which on x86-64 goes through a hidden first argument.
static struct context **on_start(struct context **ret, const char *call)
{
	int saved_errno = errno;
	*ret = NULL;
	if (probe)
		find_inputs(call);
	else if (kl_session_is_recording() &&
		 (torch.sees_all || !strncmp(torch.name_of(call), "gloo:", strlen("gloo:"))))
		*ret = begin_operator(call);
	errno = saved_errno;
	return ret;
}

static void on_end(const char *call KL_UNUSED, struct context *context)
{
	if (context)
		kl_range_end(&context->range);
}

static size_t find_extents(const char *tensor)
{
	static const struct extents expected = { 3, { .inside = { 3, 5, 7 } }, 0, 105 };
	for (size_t offset = sizeof(void *); offset <= MAX_TENSOR_OFFSET;
	     offset += sizeof(void *)) {
		const struct extents *found = (const void *)(tensor + offset);
		if (found->dimensions == expected.dimensions &&
		    !memcmp(found->inside, expected.inside, 3 * sizeof(int64_t)) &&
		    found->element_count == expected.element_count)
			return offset;
	}
	return 0;
}

// Makes the known call, which is not recorded.
static void measure_offsets(PyObject *package)
{
	const char *tensor = NULL;
	probe = &tensor;
	KL_OWNED *create = kl_attribute(package, "empty");
	KL_OWNED *shape = Py_BuildValue("(iii)", 3, 5, 7);
	KL_OWNED *options = Py_BuildValue("{ss}", "device", "cpu");
	KL_OWNED *object =
		create && shape && options ? PyObject_Call(create, shape, options) : NULL;
	KL_OWNED *address = kl_attribute(object, "_cdata");
	tensor = address ? PyLong_AsVoidPtr(address) : NULL;
	torch.extents_offset = tensor ? find_extents(tensor) : 0;
	if (torch.extents_offset)
		Py_DecRef(PyObject_CallMethod(package, "equal", "OO", object, object));
	probe = NULL;
}

// The extension module's handle also finds what is in the libraries that it links.
static bool find_functions(PyObject *package)
{
	KL_OWNED *extension = kl_attribute(package, "_C");
	KL_SCOPED(kl_utf8) struct kl_utf8 path = kl_utf8_attribute(extension, "__file__");
	void *library = path.length ? dlopen(path.text, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!library)
		return false;
	torch.add_callback =
		dlsym(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
	torch.remove_callback = dlsym(library, "_ZN2at14removeCallbackEm");
	torch.name_of = dlsym(library, "_ZNK2at14RecordFunction4nameEv");
	torch.undefined_tensor = dlsym(library, "_ZN3c1019UndefinedTensorImpl10_singletonE");
	dlclose(library);
	return torch.add_callback && torch.remove_callback && torch.name_of;
}

static bool is_wanted(void)
{
	return kl_session_is_open() && (kl_control->settings.torch_ops || kl_rank_find().size > 1);
}

static const char *find_obstacle(PyObject *package)
{
#if defined(__x86_64__)
	return find_functions(package)
		       ? NULL
		       : "the module named torch lacks the RecordFunction interface "
			 "of PyTorch 2, so no operator was recorded";
#else
	(void)package, (void)find_functions;
	return "operators can be recorded only on x86-64";
#endif
}

static void observe(PyObject *package)
{
	KL_KEEP_EXCEPTION();
	const char *obstacle = torch.handle ? NULL : find_obstacle(package);
	if (obstacle) {
		note(KL_STATUS_UNTRACED, obstacle);
		return;
	}
	if (torch.handle && torch.sees_all != kl_control->settings.torch_ops) {
		torch.remove_callback(torch.handle);
		torch.handle = 0;
	}
	torch.sees_all = kl_control->settings.torch_ops;
	struct callback callback = { on_start, on_end, 1.0, .needs_inputs = torch.sees_all };
	memset(callback.scopes, torch.sees_all, sizeof(callback.scopes));
	callback.scopes[USER_SCOPE] = true;
	if (!torch.handle)
		torch.handle = torch.add_callback(callback);
	if (!torch.sees_all)
		return;
	if (!torch.inputs_offset)
		measure_offsets(package);
	if (!torch.inputs_offset)
		note(KL_STATUS_INCOMPLETE,
		     "this PyTorch keeps the inputs of operators in an unknown "
		     "way, so their shapes were not recorded");
}

PyObject *kl_torch_observe(PyObject *module KL_UNUSED, PyObject *package)
{
	if (is_wanted())
		observe(package);
	return kl_none();
}

void kl_torch_configure(void)
{
	if (!is_wanted()) {
		if (torch.handle)
			torch.remove_callback(torch.handle);
		torch.handle = 0;
		return;
	}
	KL_KEEP_EXCEPTION();
	KL_OWNED *module = PyImport_ImportModule("kernlight._torch");
	KL_OWNED *result = module ? PyObject_CallMethod(module, "watch", NULL) : NULL;
	if (!result)
		note(KL_STATUS_UNTRACED, "the import of torch could not be watched, so no operator "
					 "was recorded");
}
