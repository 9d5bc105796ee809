// crowd PROCESSES THREADS REGIONS
//
// Starts processes, and threads in each, four at a time. Each thread records nested regions.
#include <kernlight/kernlight.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef AT_A_TIME
#define AT_A_TIME 4
#endif

static long region_count;

static void *record(void *unused)
{
	for (long i = 0; i < region_count; i += 2) {
		KL_REGION_BEGIN("outer");
		KL_REGION_BEGIN("inner");
		KL_REGION_END();
		KL_REGION_END();
	}
	return unused;
}

static int run_threads(long count)
{
	pthread_t threads[AT_A_TIME];
	for (long i = 0; i < count + AT_A_TIME; i++) {
		if (i >= AT_A_TIME)
			pthread_join(threads[i % AT_A_TIME], NULL);
		if (i < count && pthread_create(&threads[i % AT_A_TIME], NULL, record, NULL))
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	long count = atol(argv[1]);
	region_count = atol(argv[3]);
	for (long i = 0; i < count + AT_A_TIME; i++) {
		int status;
		if (i >= AT_A_TIME && (wait(&status) < 0 || status))
			return 1;
		if (i < count && !fork())
			return run_threads(atol(argv[2]));
	}
	return 0;
}
