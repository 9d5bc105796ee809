// Programs that restrict themselves, and then work. The first argument chooses one.
#include <errno.h>
#include <fcntl.h>
#include <kernlight/kernlight.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
	STEPS = 100000, // Many chunks' worth.
	NOBODY = 65534,
	CALL_COUNT = 470,
	FIRST_UNUSED = 335, // Up to the numbers that all architectures share.
	LANDLOCK_CREATE_RULESET = 444,
	LANDLOCK_RESTRICT_SELF = 446,
};

static long step_count = STEPS, spin_count = 30000000;

// It makes no system call of its own. It takes a few ticks, for the sampler.
APART void *work(void *name)
{
	for (long i = 0; i < step_count; i++) {
		kl_region_push(name);
		kl_region_pop();
	}
	spin((unsigned long)spin_count);
	return NULL;
}

static int await(pid_t child)
{
	int status = -1;
	waitpid(child, &status, 0);
	return status;
}

static int work_after_exec(char **words)
{
	if (words[2])
		step_count = atol(words[2]), spin_count = 0;
	return work("exec") != NULL;
}

// Works here, in a new thread, in a forked child, and in the program that this starts, if any.
static int work_everywhere(const char *program)
{
	work("main");
	spin_count *= step_count == STEPS;
	pthread_t thread;
	if (pthread_create(&thread, NULL, work, "thread") || pthread_join(thread, NULL))
		return 1;
	pid_t child = fork();
	if (child)
		return await(child);
	work("fork");
	if (program)
		execl(program, program, "exec", step_count == STEPS ? NULL : "1000", NULL);
	_exit(program != NULL);
}

// The filter gives `listed` for these calls, and `other` for the rest.
static int install(const int *numbers, size_t count, uint32_t listed, uint32_t other)
{
	struct sock_filter filter[64] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						   offsetof(struct seccomp_data, nr)) };
	for (size_t i = 0; i < count; i++)
		filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
							     (uint32_t)numbers[i], count - i, 0);
	filter[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, other);
	filter[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
	struct sock_fprog program = { count + 3, filter };
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       (*numbers % 2 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)
			     : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

#define LIST(...) (int[]){ __VA_ARGS__ }, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int)

// Prints each system call that the work does not survive being killed for.
static int forbid_each(char **words)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	step_count = 1000;
	spin_count = atol(words[2]);
	for (int number = 0; number < CALL_COUNT; number++) {
		// Whether a join waits is a matter of chance.
		if (number == SYS_futex ||
		    (number >= FIRST_UNUSED && number < SYS_pidfd_send_signal))
			continue;
		pid_t child = fork();
		if (!child) {
			work("before");
			_exit(install(&number, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW) ||
			      work_everywhere(words[0]));
		}
		if (await(child))
			dprintf(STDOUT_FILENO, "%d\n", number);
	}
	return 0;
}

static int forbid_opening(char **words)
{
	uint32_t action = !strcmp(words[2], "kill")   ? SECCOMP_RET_KILL_PROCESS
			  : !strcmp(words[2], "trap") ? SECCOMP_RET_TRAP
						      : SECCOMP_RET_ERRNO | EPERM;
	return install(LIST(SYS_openat), action, SECCOMP_RET_ALLOW) || work_everywhere(NULL);
}

static int forbid_sockets(char **words)
{
	return install(LIST(SYS_socket, SYS_ptrace), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW) ||
	       work_everywhere(words[0]);
}

static int forbid_writing(char **words)
{
	return install(LIST(SYS_pwrite64), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW) ||
	       work_everywhere(words[0]);
}

static int allow_memory(char **words)
{
	return install(LIST(SYS_exit_group, SYS_rt_sigprocmask, SYS_futex, SYS_mmap, SYS_munmap,
			    SYS_getpid, SYS_gettid, SYS_clock_gettime),
		       SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS) ||
	       work("main") || words[2];
}

static int allow_nothing(char **words)
{
	work("before");
	return install(LIST(SYS_exit_group), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS) ||
	       work("main") || words[2];
}

static int be_strict(char **words)
{
	work("before");
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		return 1;
	return (int)syscall(SYS_exit, work("main") || words[2]);
}

static int change_root(char **words)
{
	return (geteuid() && unshare(CLONE_NEWUSER)) || chroot(".") || work_everywhere(NULL) ||
	       words[2];
}

static int hide_spool(char **words)
{
	return unshare(CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0)) ||
	       mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	       mount("none", words[2], "tmpfs", 0, NULL) || work_everywhere(NULL);
}

static int lock_land(char **words)
{
	uint64_t rights = (1 << 13) - 1; // All that the first version of Landlock has.
	long rules = syscall(LANDLOCK_CREATE_RULESET, &rights, sizeof(rights), 0);
	return rules < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       syscall(LANDLOCK_RESTRICT_SELF, rules, 0) || work_everywhere(NULL) || words[2];
}

static int use_up_descriptors(char **words)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 });
	while (dup(STDOUT_FILENO) >= 0)
		continue;
	return work_everywhere(NULL) || words[2];
}

static int limit_files(char **words)
{
	return setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0 }) || work_everywhere(NULL) || words[2];
}

// No further mapping can be made.
static int limit_addresses(char **words)
{
	work("before");
	return setrlimit(RLIMIT_AS, &(struct rlimit){ 0 }) || work("main") || words[2];
}

static int change_user(char **words)
{
	pid_t child = fork();
	if (child)
		return await(child);
	return setgid(NOBODY) || setuid(NOBODY) || work_everywhere(words[0]);
}

// As a daemon does, which leaves it no way to make a file.
static int change_user_and_close(char **words)
{
	if (setuid(NOBODY))
		return 1;
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		close(fd);
	return work_everywhere(NULL) || words[2];
}

static const struct program programs[] = {
	{ "exec", work_after_exec },   { "each", forbid_each },
	{ "opening", forbid_opening }, { "sockets", forbid_sockets },
	{ "writing", forbid_writing }, { "memory", allow_memory },
	{ "nothing", allow_nothing },  { "strict", be_strict },
	{ "root", change_root },       { "mount", hide_spool },
	{ "landlock", lock_land },     { "descriptors", use_up_descriptors },
	{ "files", limit_files },      { "addresses", limit_addresses },
	{ "user", change_user },       { "daemon", change_user_and_close },
};

DEFINE_MAIN(programs)
