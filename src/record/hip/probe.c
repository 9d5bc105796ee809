#include "record/hip/probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/hip/abi.h"

enum {
	PATIENCE_S = 5
};

static int version;
static int step;

bool kl_hip_is_known(int number)
{
	int release = number / 100000;
	return (release >= 600 && release <= 604) || release == 701 || release == 702;
}

// The C library's ways out are the program's to replace.
static void leave(bool has_passed)
{
	syscall(SYS_exit_group, !has_passed);
}

static void trap(void)
{
	leave(false);
}

static void on_enter(uint32_t operation KL_UNUSED, struct kl_hip_block *block)
{
	const int *expected = &version;
	if (step++ != 1 || memcmp(block->arguments, &expected, sizeof(expected)) != 0)
		trap();
}

static void on_exit_call(uint32_t operation KL_UNUSED, struct kl_hip_block *block)
{
	if (step++ != 2 || block->scratch[0] != (uintptr_t)trap)
		trap();
}

static int on_event(uint32_t domain, uint32_t operation KL_UNUSED, struct kl_hip_block *block)
{
	if (domain != KL_HIP_DOMAIN_CALLS || step)
		return KL_HIP_DECLINED;
	step++;
	void (*filler)(void) = trap;
	for (size_t offset = 0; offset < sizeof(*block); offset += sizeof(filler))
		memcpy((char *)block + offset, &filler, sizeof(filler));
	block->enter = on_enter;
	block->exit = on_exit_call;
	return KL_HIP_ACCEPTED;
}

// A crash here must not run the program's handlers, or leave a core file.
static void try_hook(kl_hip_register *hook, kl_hip_get_version *get_version)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGALRM };
	sigset_t fatal;
	sigemptyset(&fatal);
	for (size_t i = 0; i < KL_COUNT(signals); i++) {
		signal(signals[i], SIG_DFL);
		sigaddset(&fatal, signals[i]);
	}
	prctl(PR_SET_DUMPABLE, 0);
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	alarm(PATIENCE_S);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	hook(on_event);
	get_version(&version);
	leave(step == 3);
}

bool kl_hip_probe(kl_hip_register *hook, kl_hip_get_version *get_version)
{
	int saved_errno = errno, status = -1;
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	// A child that sends no signal runs no fork handlers, and the program's wait cannot see it.
	pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!child)
		try_hook(hook, get_version);
	while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
		continue;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	errno = saved_errno;
	return !status;
}
