// Uses the C API in the way that the first argument names.
#include <errno.h>
#include <kernlight/kernlight.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long count;

static void pairs(void)
{
	for (long i = 0; i < count; i++) {
		KL_REGION_BEGIN("pair");
		KL_REGION_END();
	}
}

static void basics(void)
{
	char name[] = "copied";
	errno = EDOM;
	KL_REGION_BEGIN("outer");
	kl_region_push(name);
	strcpy(name, "gone");
	kl_mark("here");
	kl_region_pop();
	pairs();
	kl_counter("loss", 0.25);
	kl_counter("loss", NAN);
	kl_mark(NULL);
	kl_mark("bad \xff byte");
	KL_REGION_END();
	if (errno != EDOM)
		exit(1);
}

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// The last gap is too long for a short record.
static void times(void)
{
	for (long i = 0; i <= count; i++) {
		long long before_ns = now_ns();
		kl_region_push("sleep");
		usleep(i < count ? 3000 : 2200000);
		kl_region_pop();
		printf("%lld %lld\n", before_ns, now_ns());
	}
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	pairs();
	return unused;
}

static void threads(void)
{
	for (int round = 0; round < 25; round++) {
		pthread_t all[8];
		for (int i = 0; i < 8; i++)
			pthread_create(&all[i], NULL, work, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(all[i], NULL);
	}
}

static void paused(void)
{
	kl_region_push("cut");
	kl_stop();
	kl_stop();
	kl_region_push("unseen");
	kl_mark("unseen");
	usleep(50000);
	kl_start();
	kl_start();
	pairs();
	kl_region_pop();
	kl_region_pop();
	kl_region_push("cut at last");
	kl_stop();
	usleep(50000);
}

static atomic_int is_done;

static void *spin(void *unused)
{
	while (!is_done) {
		kl_region_push("a");
		pairs();
		kl_region_pop();
	}
	return unused;
}

static void toggled(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, spin, NULL);
	for (int i = 0; i < 300; i++) {
		usleep(20);
		kl_stop();
		kl_start();
	}
	is_done = 1;
	pthread_join(thread, NULL);
}

// A raw clone runs no fork handlers.
static void forks(void)
{
	kl_region_push("parent");
	pairs();
	for (int i = 0; i < 2; i++) {
		if (!(i ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork())) {
			pairs();
			_exit(0);
		}
		int status;
		if (wait(&status) < 0 || status)
			exit(1);
	}
	kl_region_pop();
}

static void crash(void)
{
	kl_region_push("outer");
	pairs();
	kl_region_push("inner");
	raise(SIGSEGV);
}

static atomic_long signal_count;

static void on_alarm(int number)
{
	(void)number;
	kl_region_push("handler");
	kl_region_pop();
	signal_count++;
}

static void interrupted(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	pairs();
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	printf("%ld\n", signal_count);
}

static void deep(void)
{
	for (long i = 0; i < count; i++)
		KL_REGION_BEGIN("deep");
	for (long i = 0; i <= count; i++)
		KL_REGION_END();
}

static void many_names(void)
{
	for (long i = 0; i < count; i++) {
		char name[32];
		snprintf(name, sizeof(name), "step %ld", i);
		kl_region_push(name);
		kl_region_pop();
	}
}

static void closing(void)
{
	pairs();
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	if (chdir("/") || clearenv())
		exit(1);
	pairs();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "pairs", pairs },	{ "basics", basics },	 { "times", times },
		{ "threads", threads }, { "paused", paused },	 { "toggled", toggled },
		{ "forks", forks },	{ "crash", crash },	 { "interrupted", interrupted },
		{ "deep", deep },	{ "names", many_names }, { "closing", closing },
	};
	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (!strcmp(argv[1], modes[i].name)) {
			count = atol(argv[2]);
			modes[i].run();
			return 0;
		}
	return 2;
}
