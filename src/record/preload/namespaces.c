// Entering some namespaces fails in a process that has a second thread, as a paused Python does.
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/session.h"

static void be_alone(void)
{
	int saved_errno = errno;
	if (kl_session_hooks.python.be_alone)
		kl_session_hooks.python.be_alone();
	errno = saved_errno;
}

KL_EXPORT int unshare(int flags)
{
	be_alone();
	return (int)syscall(SYS_unshare, flags);
}

KL_EXPORT int setns(int fd, int nstype)
{
	be_alone();
	return (int)syscall(SYS_setns, fd, nstype);
}
