#include "cli/guard.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/child.h"
#include "cli/recording.h"
#include "spool/stale.h"

enum {
	LOOK_INTERVAL_US = 50000
};

// The exec gives up the collector's claim on the spool, which the fork has shared.
static _Noreturn void keep_guard(struct kl_spool *spool, int fd)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "kernlight-guard");
	kl_close_inherited();
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		kl_release_descriptor(stream);
	if (read(fd, &(char){ 0 }, 1))
		_exit(1);
	if (spool->control->has_result) {
		kl_spool_remove(spool);
		_exit(0);
	}
	do
		usleep(LOOK_INTERVAL_US);
	while (kl_spool_find_writer(spool));
	execl("/proc/self/exe", "kernlight", "recover", "--quiet", "--", spool->path, NULL);
	_exit(1);
}

void kl_guard_start(struct kl_guard *guard, struct kl_spool *spool)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return;
	*guard = (struct kl_guard){ fork(), ends[1] };
	if (!guard->pid) {
		close(ends[1]);
		keep_guard(spool, ends[0]);
	}
	close(ends[0]);
}

void kl_guard_cleanup(struct kl_guard *guard)
{
	if (guard->pid > 0 && !kill(guard->pid, SIGKILL))
		waitpid(guard->pid, NULL, 0);
	if (guard->pid)
		close(guard->fd);
}
