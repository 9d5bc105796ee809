// A library that waits, with the loader's lock taken, for a thread that runs commands.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *run_commands(void *unused)
{
	if (system("echo system") || pclose(popen("echo popen", "w")))
		abort();
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run_commands, NULL);
	pthread_join(thread, NULL);
}
