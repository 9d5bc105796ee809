// These end the process by the C library's own call of _exit, which no wrapper sees. Without them
// it would seem to have been killed.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/gpu.h"
#include "record/session.h"

static struct {
	void (*quick_exit)(int);
	__typeof__(daemon) *daemon;
} next;

// The lookup is not async-signal-safe, and quick_exit is.
__attribute__((constructor)) static void find_next(void)
{
	if (next.daemon)
		return;
	next.quick_exit = (void (*)(int))dlsym(RTLD_NEXT, "quick_exit");
	next.daemon = dlsym(RTLD_NEXT, "daemon");
}

KL_EXPORT void quick_exit(int status)
{
	find_next();
	kl_gpu_flush();
	kl_session_quick_exit(status);
	next.quick_exit(status);
	__builtin_unreachable();
}

// It returns in the child, which has no file yet, or after a failure.
KL_EXPORT int daemon(int nochdir, int noclose)
{
	find_next();
	kl_session_set_ending(KL_ENDING_QUICK_EXIT);
	int result = next.daemon(nochdir, noclose);
	kl_session_set_ending(KL_ENDING_NONE);
	return result;
}
