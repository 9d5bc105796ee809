#ifndef KL_BASE_THREAD_H
#define KL_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "base/compiler.h"

// Starts a thread that takes no signals.
static inline bool kl_start_thread(pthread_t *ret, void *(*run)(void *), void *data)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	bool has_started = !pthread_create(ret, NULL, run, data);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return has_started;
}

#endif
