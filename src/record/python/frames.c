#include "record/python/cpython.h"

#include <dlfcn.h>

#include "record/names.h"
#include "record/python/frames.h"
#include "record/sample/stacks.h"

enum {
	DEALLOCATOR_OFFSET = 48 // tp_dealloc.
};

static destructor deallocate_code;

// So a stack can trust what it has learnt of a code object, with no look at memory that may be
// gone.
static void count_and_deallocate(PyObject *code)
{
	_Atomic uint32_t *count = &kl_stacks_free_counts[kl_code_bucket((uintptr_t)code)];
	++*count;
	deallocate_code(code);
	++*count;
}

static uintptr_t find_oldest_state(void)
{
	PyThreadState *(*find_older)(PyThreadState *) = dlsym(RTLD_DEFAULT, "PyThreadState_Next");
	PyThreadState *state = PyThreadState_Get();
	for (PyThreadState *older; find_older && (older = find_older(state));)
		state = older;
	return (uintptr_t)state;
}

// A debug build, or a new release, may have its fields elsewhere.
static bool is_read_rightly(PyObject *code)
{
	uint32_t name = kl_stacks_find_python_name();
	KL_SCOPED(kl_utf8) struct kl_utf8 file = kl_utf8_attribute(code, "co_filename");
	struct kl_name_text found = name ? kl_name_read(name) : (struct kl_name_text){ 0 };
	return found.file_length && found.file_length <= file.length &&
	       !memcmp(found.file, file.text, found.file_length) &&
	       found.line == kl_integer_attribute(code, "co_firstlineno");
}

void kl_frames_withdraw(void)
{
	kl_stacks_set_interpreter(&(struct kl_interpreter){ 0 });
}

void kl_frames_offer(void)
{
	static bool was_checked;
	const struct kl_settings *settings = &kl_control->settings;
	if (!settings->sample_hz && !settings->launch_stacks)
		return;
	KL_KEEP_EXCEPTION();
	char *type = (char *)kl_cpython.code_type;
	if (!type)
		return;
	if (!deallocate_code) {
		destructor *place = (destructor *)(type + DEALLOCATOR_OFFSET);
		deallocate_code = *place;
		*place = count_and_deallocate;
	}
	kl_stacks_set_interpreter(&(struct kl_interpreter){ (uint64_t)kl_cpython.minor_version,
							    find_oldest_state(), (uintptr_t)type });
	PyFrameObject *frame = was_checked ? NULL : PyEval_GetFrame();
	KL_OWNED *code = frame ? (PyObject *)PyFrame_GetCode(frame) : NULL;
	if (!code || (was_checked = is_read_rightly(code)))
		return;
	kl_frames_withdraw();
	kl_session_note(KL_SOURCE_SAMPLES, KL_STATUS_INCOMPLETE, "",
			"this build of Python lays its frames out in an unknown way, so its stacks "
			"have only native frames");
}
