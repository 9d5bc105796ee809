// Sees a process name itself, so that the name is in the spool even if a kill comes next.
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/title.h"

KL_EXPORT int prctl(int option, ...)
{
	va_list rest;
	va_start(rest, option);
	void *a = va_arg(rest, void *), *b = va_arg(rest, void *), *c = va_arg(rest, void *),
	     *d = va_arg(rest, void *);
	va_end(rest);
	// That is the `syscall` of confinement.c, which must see a seccomp filter.
	int result = (int)syscall(SYS_prctl, (long)option, a, b, c, d);
	if (option == PR_SET_NAME && !result)
		kl_title_note_name(a);
	return result;
}
