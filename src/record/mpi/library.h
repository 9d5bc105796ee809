// The process's MPI library: its binary interface, and its communicators. Only local queries are
// made of it, so nothing is sent that the program did not send.
#ifndef KL_RECORD_MPI_LIBRARY_H
#define KL_RECORD_MPI_LIBRARY_H

#include "base/compiler.h"

// Open MPI's handles are pointers. Those of MPICH, and of the many that share its interface, are
// ints.
struct kl_mpi_library {
	void *handle, *init;
	bool is_known; // If not, only the times of calls are recorded.
	bool is_mpich;
	uintptr_t world, null_comm, in_place, no_status;
	int no_process;
	int (*type_size)(uintptr_t type, int64_t *ret);
};

extern struct kl_mpi_library kl_mpi;

// False if no library is loaded that has MPI.
bool kl_mpi_library_find(void);

// The upper half of a word that carries an int may be anything.
static inline uintptr_t kl_mpi_handle(uintptr_t word)
{
	return kl_mpi.is_mpich ? (uint32_t)word : word;
}

static inline uintptr_t kl_mpi_read_handle(uintptr_t address)
{
	return kl_mpi.is_mpich ? *(const uint32_t *)address : *(const uintptr_t *)address;
}

struct kl_communicator {
	int64_t id;		  // The same on all its members; 0 for the world.
	int64_t collective_count; // MPI lets only one thread at a time make one.
	int rank, members, peer_count;
	bool is_inter;
	int *peers; // The rank in the world of each; NULL if that is the same.
};

// Takes a handle that MPI has just accepted or made. NULL for the null one, or for lack of memory.
struct kl_communicator *kl_communicator_find(uintptr_t handle);
void kl_communicator_forget(uintptr_t handle);

// Others are known only once the world is. It may be called before MPI has started.
void kl_communicator_find_world(void);

#endif
