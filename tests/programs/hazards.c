// Programs that a sampler could harm or miss. The first argument chooses one.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

DEFINE_BURNER(in_main)
DEFINE_BURNER(in_masked_thread)
DEFINE_BURNER(in_c11_thread)
DEFINE_BURNER(in_fork)
DEFINE_BURNER(in_exec)
DEFINE_BURNER(in_handler)
DEFINE_BURNER(in_fiber)
DEFINE_BURNER(at_depth)

static int run_c11(void *unused)
{
	return in_c11_thread(unused) != NULL;
}

static void *run_masked(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	pthread_setname_np(pthread_self(), "masked");
	return in_masked_thread(unused);
}

static int family(char **words)
{
	pthread_t masked;
	thrd_t c11;
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pthread_create(&masked, NULL, run_masked, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	thrd_create(&c11, run_c11, NULL);
	in_main(NULL);
	if (!fork()) {
		in_fork(NULL);
		execl(words[0], words[0], "exec", NULL);
	}
	int status;
	wait(&status);
	return pthread_join(masked, NULL) || thrd_join(c11, NULL) != thrd_success || status;
}

static int after_exec(char **words)
{
	return in_exec(words) != words;
}

// Prints how many waits were interrupted.
static int wait_often(char **words)
{
	int events = epoll_create1(0), count = 0;
	sigset_t none;
	sigemptyset(&none);
	for (unsigned i = 0; used_s() < 0.7; i++) {
		spin(i % 2000);
		struct timespec moment = { 0, 1000 };
		count += nanosleep(&moment, NULL) != 0;
		count += ppoll(NULL, 0, &moment, &none) != 0;
		count += i % 500 == 0 && epoll_wait(events, &(struct epoll_event){ 0 }, 1, 1) != 0;
	}
	return printf("%d\n", count) < 0 || words[2];
}

static void *allocate_and_load(void *library)
{
	for (unsigned i = 0; used_s() < 0.4; i++) {
		void *volatile memory = malloc(1 + i * 997 % 300000);
		free(memory);
		void *handle = i % 50 ? NULL : dlopen(library, RTLD_NOW);
		if (handle)
			dlclose(handle);
		if (i % 20000 == 0 && !fork())
			_exit(0);
	}
	return NULL;
}

static int churn(char **words)
{
	pthread_t threads[3];
	for (size_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, allocate_and_load, words[2]);
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

// Calls `work` in each library in turn, and prints its address.
static int load_in_turn(char **words)
{
	for (words += 2; *words; words++) {
		void *handle = dlopen(*words, RTLD_NOW);
		void (*work)(void) = dlsym(handle, "work");
		printf("%p\n", (void *)work);
		work();
		dlclose(handle);
	}
	return 0;
}

static volatile sig_atomic_t urgent_count;

static void count_urgent(int number)
{
	urgent_count += number == SIGURG;
}

static void burn_in_handler(int number)
{
	sink += in_handler(NULL) ? 0 : (unsigned long)number;
}

APART int handle_signals(char **words)
{
	struct sigaction old;
	if (signal(SIGURG, count_urgent) != SIG_DFL || sigaction(SIGURG, NULL, &old) ||
	    old.sa_handler != count_urgent)
		return 1;
	raise(SIGURG);
	static char room[1 << 16];
	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = burn_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	return printf("%d\n", urgent_count) < 0 || words[2];
}

static void run_fiber(void)
{
	sink += in_fiber(NULL) != NULL;
}

static int switch_stacks(char **words)
{
	static char room[1 << 16];
	ucontext_t home, fiber;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = room, .ss_size = sizeof(room) };
	fiber.uc_link = &home;
	makecontext(&fiber, run_fiber, 0);
	return swapcontext(&home, &fiber) || in_main(words[2]);
}

APART void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		at_depth(NULL);
	sink++;
}

static int recurse(char **words)
{
	descend(strtol(words[2], NULL, 10));
	return 0;
}

APART void read_zeros(void)
{
	static char zeros[1 << 22];
	int fd = open("/dev/zero", O_RDONLY);
	for (double end_s = used_s() + 0.4; used_s() < end_s;)
		sink += (unsigned long)read(fd, zeros, sizeof(zeros));
}

// The thread's time in the kernel, as ticks have counted it.
static long ticked_kernel_ns(void)
{
	enum {
		OWN_PROF_CLOCK = -4,
		OWN_VIRT_CLOCK = -3
	};
	struct timespec all, user;
	clock_gettime(OWN_VIRT_CLOCK, &user);
	clock_gettime(OWN_PROF_CLOCK, &all);
	return (all.tv_sec - user.tv_sec) * 1000000000 + all.tv_nsec - user.tv_nsec;
}

// Prints that time for `in_main`, where it is what interrupts and signals took.
static int use_kernel(char **words)
{
	read_zeros();
	long before_ns = ticked_kernel_ns();
	return in_main(words[2]) || printf("%ld\n", ticked_kernel_ns() - before_ns) < 0;
}

// With `input` 0, it lasts until that ends.
APART void nap(long milliseconds, int input)
{
	// A frame of varying size needs its frame pointer, which /proc does not show.
	volatile char *room = __builtin_alloca((size_t)milliseconds);
	*room = (char)poll(&(struct pollfd){ input, POLLIN, 0 }, 1, input ? (int)milliseconds : -1);
}

static int work_and_wait(char **words)
{
	if (words[2])
		prctl(PR_SET_DUMPABLE, 0);
	in_main(NULL);
	nap(400 + !sink, strcmp(words[1], "hold") ? -1 : STDIN_FILENO);
	return 0;
}

// Runs a command that may not open perf events, as in a container; or is killed if it does.
static int forbid_perf(char **words)
{
	uint32_t action =
		strcmp(words[1], "punish") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS;
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }) ||
	       execvp(words[2], words + 2);
}

// For each letter on its input, burns a while and prints whether the sampler's signal came.
static int count_signals(char **words)
{
	uint64_t mask = 1 << (SIGURG - 1) | UINT64_C(1) << 31; // Timers send signal 32.
	for (int letter; (letter = getchar()) != EOF; fflush(stdout)) {
		int count = 0;
		if (letter == 'c')
			syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof(mask));
		(letter == 'm' ? in_main : in_exec)(words);
		count += syscall(SYS_rt_sigtimedwait, &mask, NULL, &(struct timespec){ 0 },
				 sizeof(mask)) > 0;
		syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof(mask));
		printf("%d\n", count);
	}
	return 0;
}

static int hide(char **words)
{
	uint64_t mask = UINT64_MAX;
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof(mask));
	for (int i = 0; i < 5; i++)
		in_main(words);
	return 0;
}

static const struct program programs[] = {
	{ "family", family },	    { "exec", after_exec },    { "wait", wait_often },
	{ "churn", churn },	    { "load", load_in_turn },  { "signals", handle_signals },
	{ "fiber", switch_stacks }, { "recurse", recurse },    { "kernel", use_kernel },
	{ "nap", work_and_wait },   { "forbid", forbid_perf }, { "punish", forbid_perf },
	{ "count", count_signals }, { "hide", hide },	       { "hold", work_and_wait },
};

DEFINE_MAIN(programs)
