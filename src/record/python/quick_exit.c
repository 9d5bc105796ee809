#include "record/python/quick_exit.h"

#include "record/python/cpython.h"

#include <dlfcn.h>

#include "record/gpu.h"
#include "record/runtime/imports.h"
#include "record/session.h"

static void note_and_exit(int status)
{
	kl_gpu_flush();
	kl_session_quick_exit(status);
	_exit(status);
}

static void *choose(const char *name, void *current KL_UNUSED, void *data KL_UNUSED)
{
	return strcmp(name, "_exit") ? NULL : note_and_exit;
}

void kl_quick_exit_watch(void)
{
	struct link_map *interpreter;
	// The text lies in the interpreter itself. A program may have copies of its objects.
	if (!kl_session_is_preloaded() &&
	    dladdr1(Py_GetVersion(), &(Dl_info){ 0 }, (void **)&interpreter, RTLD_DL_LINKMAP))
		kl_imports_replace(interpreter, choose, NULL);
}
