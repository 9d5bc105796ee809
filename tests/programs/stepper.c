// stepper THREADS STEPS [FILE]
//
// Each thread takes steps, of which each is a region with a mark and a counter in it. In FILE,
// which is shared, word 0 gets the pid, and word N the steps that thread N has finished.
#include <errno.h>
#include <fcntl.h>
#include <kernlight/kernlight.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MAX_THREADS = 8,
	// Enough to outgrow the first tables of names and of call paths.
	NAME_COUNT = 300,
};

static atomic_long own_words[1 + MAX_THREADS], *words = own_words;
static long step_count;

static void *take_steps(void *finished)
{
	char counter[32], region[32];
	snprintf(counter, sizeof(counter), "thread %td", (atomic_long *)finished - words);
	for (long step = 0; step < step_count; step++) {
		snprintf(region, sizeof(region), "step %ld", step % NAME_COUNT);
		errno = EDOM;
		kl_region_push(region);
		kl_mark("mark");
		kl_counter(counter, (double)step);
		kl_region_pop();
		if (errno != EDOM)
			abort();
		*(atomic_long *)finished = step + 1;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	int thread_count = argc < 3 ? 0 : atoi(argv[1]);
	if (thread_count < 1 || thread_count > MAX_THREADS)
		return 2;
	step_count = atol(argv[2]);
	if (argc > 3)
		words = mmap(NULL, sizeof(own_words), PROT_READ | PROT_WRITE, MAP_SHARED,
			     open(argv[3], O_RDWR), 0);
	if (words == MAP_FAILED)
		return 2;
	words[0] = getpid();
	for (int i = 1; i < thread_count; i++)
		if (pthread_create(&threads[i], NULL, take_steps, &words[1 + i]))
			return 2;
	take_steps(&words[1]);
	for (int i = 1; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	puts("done");
	return 3;
}
