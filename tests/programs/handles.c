// A communicator is used while it is being freed, and a smaller one gets its handle.
#include <mpi.h>

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
	(void)key, (void)value, (void)state;
	return MPI_Barrier(comm);
}

int main(int count, char **words)
{
	int rank = 0, key = 0;
	MPI_Comm comm;
	MPI_Init(&count, &words);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, 0);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_set_attr(comm, key, 0);
	MPI_Comm_free(&comm);
	MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &comm);
	MPI_Allreduce(&rank, &key, 1, MPI_INT, MPI_SUM, comm);
	return MPI_Finalize();
}
