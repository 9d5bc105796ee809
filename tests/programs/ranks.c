// ranks STEPS [LAST_STEP kill|abort|exit]: a job in which rank 2 is slow to refine, and rank 1 can
// fail.
#include <kernlight/kernlight.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void work(const char *name, int ms)
{
	kl_region_push(name);
	usleep((useconds_t)ms * 1000);
	kl_region_pop();
}

static void fail(char how)
{
	if (how == 'a')
		MPI_Abort(MPI_COMM_WORLD, 7);
	if (how == 'k')
		raise(SIGKILL);
	exit(3);
}

int main(int count, char **words)
{
	int rank = 0;
	double values[100] = { 0 };
	MPI_Init(&count, &words);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int step = 0; step < atoi(words[1]); step++) {
		if (count > 3 && step == atoi(words[2]) && rank == 1)
			fail(*words[3]);
		kl_region_push("step");
		work("refine", rank == 2 ? 40 : 1);
		// The others wait while the slow rank does this, but it is not to blame.
		work("solve", 40);
		MPI_Allreduce(MPI_IN_PLACE, values, 100, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		kl_region_pop();
	}
	for (int i = 0; i < 20; i++)
		MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
