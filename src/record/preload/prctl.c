// Sees a process name itself, so that the name is in the spool even if a kill comes next.
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/title.h"

static __typeof__(prctl) *next;

// The lookup is not async-signal-safe, and prctl is.
__attribute__((constructor)) static void find_next(void)
{
	next = dlsym(RTLD_NEXT, "prctl");
}

KL_EXPORT int prctl(int option, ...)
{
	va_list rest;
	va_start(rest, option);
	void *a = va_arg(rest, void *), *b = va_arg(rest, void *), *c = va_arg(rest, void *),
	     *d = va_arg(rest, void *);
	va_end(rest);
	int result = next ? next(option, a, b, c, d) : (int)syscall(SYS_prctl, option, a, b, c, d);
	if (option == PR_SET_NAME && !result)
		kl_title_note_name(a);
	return result;
}
