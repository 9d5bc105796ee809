// Programs that use the sampler's signals themselves. The first argument chooses one, and each
// fails if it sees anything but what it has sent.
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

DEFINE_BURNER(in_main)
DEFINE_BURNER(after_cancel)

enum {
	ROUNDS = 1000,
	PATIENCE_S = 30, // For a signal that is only late.
};

static sem_t handled;
static atomic_bool is_over;

static void count_signal(int number)
{
	if (number == SIGURG)
		sem_post(&handled);
}

APART void *keep_busy(void *unused)
{
	while (!is_over)
		spin(1000);
	return unused;
}

// As Go preempts a goroutine: one signal at a time, to a busy thread.
static int preempt(char **words)
{
	sem_init(&handled, 0, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, keep_busy, NULL);
	in_main(words);
	signal(SIGURG, count_signal);
	for (int i = 0; i < ROUNDS; i++) {
		usleep(100);
		pthread_kill(thread, SIGURG);
		if (sem_timedwait(&handled,
				  &(struct timespec){ .tv_sec = time(NULL) + PATIENCE_S }))
			return 1;
	}
	is_over = true;
	return pthread_join(thread, NULL) || !sem_trywait(&handled);
}

static int block_and_wait(char **words)
{
	sem_init(&handled, 0, 0);
	sigset_t all, none, found;
	sigfillset(&all);
	sigemptyset(&none);
	int fd = signalfd(-1, &all, SFD_NONBLOCK);
	struct timespec now = { 0 };
	struct signalfd_siginfo info;
	in_main(words);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (double end_s = used_s() + 0.3; used_s() < end_s;) {
		spin(100000);
		if (sigtimedwait(&all, NULL, &now) > 0 || read(fd, &info, sizeof(info)) > 0 ||
		    ppoll(NULL, 0, &now, &none))
			return 1;
	}
	raise(SIGURG);
	in_main(words);
	if (sigtimedwait(&all, NULL, &now) != SIGURG)
		return 1;
	// One that is pending before there is a handler waits for it, and for the mask.
	kill(getpid(), SIGURG);
	signal(SIGURG, count_signal);
	in_main(words);
	if (!sem_trywait(&handled) || sigprocmask(SIG_SETMASK, &none, &found))
		return 1;
	return !sigismember(&found, SIGURG) || sem_trywait(&handled) || !sem_trywait(&handled);
}

static void *sleep_for_good(void *unused)
{
	while (!is_over)
		pause();
	return unused;
}

static void *spin_for_good(void *unused)
{
	// NOLINTNEXTLINE(cert-pos47-c): only this type is cancelled by a signal while it runs.
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	return keep_busy(unused);
}

static int cancel(char **words)
{
	void *(*const functions[])(void *) = { sleep_for_good, spin_for_good };
	for (int i = 0; i < 20; i++) {
		pthread_t thread;
		void *result;
		pthread_create(&thread, NULL, functions[i % 2], NULL);
		usleep(5000);
		if (pthread_cancel(thread) || pthread_join(thread, &result) ||
		    result != PTHREAD_CANCELED)
			return 1;
	}
	return after_cancel(words) != words;
}

// As Chromium does before an exec.
static int reset_all(char **words)
{
	uint64_t action[4] = { 0 };
	in_main(words);
	for (int number = 1; number < _NSIG; number++)
		syscall(SYS_rt_sigaction, number, action, NULL, sizeof(uint64_t));
	return in_main(words) != words;
}

static const struct program programs[] = {
	{ "preempt", preempt },
	{ "block", block_and_wait },
	{ "cancel", cancel },
	{ "reset", reset_all },
};

DEFINE_MAIN(programs)
