// Ends that are in good order, but would look like kills: those by the C library's own call of
// _exit, which no wrapper sees, and those of workers that their parent terminates.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/digits.h"
#include "record/access.h"
#include "record/gpu.h"
#include "record/sandbox.h"
#include "record/session.h"

static struct {
	void (*quick_exit)(int);
	__typeof__(kill) *kill;
	__typeof__(daemon) *daemon;
} next;

// The lookup is not async-signal-safe, and quick_exit is.
__attribute__((constructor)) static void find_next(void)
{
	if (next.daemon)
		return;
	next.quick_exit = (void (*)(int))dlsym(RTLD_NEXT, "quick_exit");
	next.kill = dlsym(RTLD_NEXT, "kill");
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

// Only a process of this same program is a worker. One that `timeout` ends is still named.
static void note_termination(pid_t pid)
{
	char name[KL_FILE_NAME_BYTES];
	struct stat own, other;
	stpcpy(kl_digits(stpcpy(name, "/proc/"), (uint32_t)pid), "/exe");
	if (pid == getpid() || stat(name, &other) || stat("/proc/self/exe", &own) ||
	    own.st_dev != other.st_dev || own.st_ino != other.st_ino)
		return;
	char *end = kl_digits(stpcpy(name, KL_TERMINATED_PREFIX), (uint32_t)getpid());
	kl_digits(stpcpy(end, "-"), (uint32_t)pid);
	KL_SCOPED(close) KL_UNUSED int fd = kl_access_open(name, O_RDWR | O_CREAT | O_EXCL);
}

KL_EXPORT int kill(pid_t pid, int sig)
{
	find_next();
	int saved_errno = errno;
	if (sig == SIGTERM && pid > 0 && kl_session_is_open() && kl_sandbox_allows(KL_CALLS_WRITE))
		note_termination(pid);
	errno = saved_errno;
	return next.kill(pid, sig);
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
