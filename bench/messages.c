// messages send|reduce COUNT prints the ns of a call of MPI, within one rank.
// messages job STEPS is a job with 100 events in each step, in which rank 1 is slow.
#include <kernlight/kernlight.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void step(int rank)
{
	KL_REGION_BEGIN("step");
	for (int i = 0; i < 98; i++) {
		KL_REGION_BEGIN("refine");
		for (volatile int turn = 0; turn < (rank ? 2000 : 200); turn++)
			;
		KL_REGION_END();
	}
	MPI_Allreduce(MPI_IN_PLACE, &(double){ 1 }, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	KL_REGION_END();
}

int main(int count, char **words)
{
	int rank = 0, total = atoi(words[2]);
	double values[2] = { 0 };
	MPI_Init(&count, &words);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	double start = MPI_Wtime();
	for (int i = 0; i < total; i++)
		if (*words[1] == 's')
			MPI_Send(values, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
		else if (*words[1] == 'r')
			MPI_Allreduce(values, values + 1, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		else
			step(rank);
	printf("%f\n", (MPI_Wtime() - start) / total * 1e9);
	MPI_Finalize();
	return 0;
}
