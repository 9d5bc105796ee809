// A signal that is sent to us is passed on to the child, unless the child got it too, as from a
// terminal or a kill of the process group: many programs take a second SIGINT or SIGTERM as an
// order to stop at once. The kernel does not say which it was, so a witness process in our group
// is asked whether it got the signal as well.
#include "cli/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
	WITNESS_PATIENCE_MS = 10
};

static const int forwarded[] = { SIGHUP,  SIGINT,  SIGQUIT,  SIGABRT,	SIGUSR1, SIGUSR2,  SIGALRM,
				 SIGTERM, SIGCONT, SIGWINCH, SIGVTALRM, SIGPROF, SIGURG,   SIGPWR,
				 SIGIO,	  SIGXCPU, SIGXFSZ,  SIGPIPE,	SIGTSTP, SIGSTKFLT };

static sigset_t inherited_mask, inherited_ignored;
static volatile sig_atomic_t child, witness_socket = -1;
static pid_t witness;

void kl_child_init(void)
{
	sigprocmask(SIG_SETMASK, NULL, &inherited_mask);
	struct sigaction action;
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&inherited_ignored, number);
	// These come from our own writes, which then fail with an error that can be reported.
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
}

// So that a shell sees the job stop.
static void stop_too(void)
{
	struct sigaction saved;
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &saved);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigaction(SIGTSTP, &saved, NULL);
}

static void forward(int number, siginfo_t *info, void *context KL_UNUSED)
{
	// Our own writes and our own use of the processor raise these too.
	bool is_sent = info->si_code <= SI_USER && info->si_pid != getpid();
	if (!is_sent && (number == SIGPIPE || number == SIGXFSZ || number == SIGXCPU))
		return;
	int saved_errno = errno;
	unsigned char question = (unsigned char)number, was_for_group = false;
	if (child && send(witness_socket, &question, 1, MSG_NOSIGNAL) == 1)
		recv(witness_socket, &was_for_group, 1, 0);
	if (child && !(was_for_group && getpgid(child) == getpgrp()))
		kill(child, number);
	if (number == SIGTSTP && sigismember(&inherited_ignored, number) != 1)
		stop_too();
	errno = saved_errno;
}

static void wake(int number KL_UNUSED)
{
}

static void install_handlers(void)
{
	struct sigaction action = { .sa_sigaction = forward, .sa_flags = SA_RESTART | SA_SIGINFO };
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < KL_COUNT(forwarded); i++)
		sigaction(forwarded[i], &action, NULL);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaction(number, &action, NULL);
	action.sa_flags = SA_RESTART;
	action.sa_handler = wake;
	sigaction(SIGCHLD, &action, NULL);
}

void kl_close_inherited(void)
{
	DIR *directory = opendir("/proc/self/fd");
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		int fd = atoi(entry->d_name);
		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
	if (directory)
		closedir(directory);
}

// Runs with all signals blocked, so they wait to be asked about.
static void be_witness(int socket)
{
	prctl(PR_SET_NAME, "signal-witness");
	kl_close_inherited();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	for (unsigned char byte; recv(socket, &byte, 1, 0) == 1;) {
		sigset_t asked;
		sigemptyset(&asked);
		sigaddset(&asked, byte);
		struct timespec patience = { .tv_nsec = WITNESS_PATIENCE_MS * KL_NS_PER_MS };
		byte = sigtimedwait(&asked, NULL, &patience) > 0;
		send(socket, &byte, 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

// Without a witness, every signal is passed on.
static void start_witness(void)
{
	int sockets[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return;
	witness = fork();
	if (!witness) {
		close(sockets[0]);
		be_witness(sockets[1]);
	}
	close(sockets[1]);
	witness_socket = sockets[0];
}

static void stop_witness(void)
{
	if (witness > 0 && !kill(witness, SIGKILL))
		waitpid(witness, NULL, 0);
	witness = 0;
}

static void become_command(char *const *command, char *const *variables, int report)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inherited_ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
	execvpe(command[0], command, variables);
	int failure = errno;
	_exit(write(report, &failure, sizeof(failure)) < 0 ? 126 : 127);
}

static struct kl_error *describe_failure(const char *name, int failure, int *exit_status)
{
	*exit_status = failure == ENOENT ? 127 : 126;
	if (failure == ENOENT)
		return kl_error_new(KL_ERR_IO, "cannot run %s: %s", name,
				    access(name, F_OK) || !strchr(name, '/')
					    ? "no such command; check its name, and PATH"
					    : "its interpreter is missing; check its first line");
	return kl_error_new(
		KL_ERR_IO, "cannot run %s: %s%s", name, strerror(failure),
		failure == EACCES ? "; make it executable, or put its interpreter before it" : "");
}

struct kl_error *kl_child_start(char *const *command, char *const *variables, int *exit_status)
{
	sigset_t signals;
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	install_handlers();
	start_witness();
	int report[2], failure = 0;
	pid_t pid = pipe2(report, O_CLOEXEC) ? -1 : fork();
	if (!pid)
		become_command(command, variables, report[1]);
	if (pid < 0) {
		failure = errno;
	} else {
		close(report[1]);
		if (read(report[0], &failure, sizeof(failure)) > 0)
			waitpid(pid, NULL, 0);
		close(report[0]);
	}
	child = failure ? 0 : pid;
	kl_close_inherited();
	// SIGCHLD gets through only during a wait, so none is missed just before one.
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (!failure)
		return NULL;
	stop_witness();
	return describe_failure(command[0], failure, exit_status);
}

bool kl_child_wait(int timeout_ms, int *ret_status)
{
	sigset_t none;
	sigemptyset(&none);
	ppoll(NULL, 0, &(struct timespec){ .tv_nsec = timeout_ms * KL_NS_PER_MS }, &none);
	siginfo_t info = { 0 };
	pid_t pid = child;
	if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) || !info.si_pid)
		return false;
	// Before the pid can be used again.
	child = 0;
	waitpid(pid, ret_status, 0);
	stop_witness();
	return true;
}

void kl_child_imitate(int signal_number)
{
	// Unlike a core limit of 0, this also holds when cores are piped to a program.
	prctl(PR_SET_DUMPABLE, 0);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}
