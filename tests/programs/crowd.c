// crowd THREADS STEPS
//
// Keeps that many threads alive, each of which has recorded that many regions. Prints how many
// started, the process's mappings, and how many files it can still open.
#include <kernlight/kernlight.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t done;
static long step_count;

static void *work(void *unused)
{
	for (long i = 0; i < step_count; i++) {
		kl_region_push("step");
		kl_region_pop();
	}
	sem_post(&done);
	pause();
	return unused;
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	step_count = atol(words[2]);
	FILE *maps = fopen("/proc/self/maps", "r");
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	sem_init(&done, 0, 0);
	long started = 0, mappings = 0, files = 0;
	for (pthread_t thread;
	     started < atol(words[1]) && !pthread_create(&thread, &attributes, work, NULL);
	     started++)
		sem_wait(&done);
	for (int letter; (letter = getc(maps)) != EOF;)
		mappings += letter == '\n';
	while (files < 1000 && dup(STDOUT_FILENO) >= 0)
		files++;
	return printf("%ld %ld %ld\n", started, mappings, files) < 0;
}
