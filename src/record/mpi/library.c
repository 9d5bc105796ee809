#include "record/mpi/library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/map.h"
#include "record/messages.h"
#include "record/session.h"
#include "record/vendors.h"

enum {
	MPICH_WORLD = 0x44000000,
	MPICH_NULL_COMM = 0x04000000,
	MAX_VERSION_BYTES = 8192,
};

struct kl_mpi_library kl_mpi;

#define EACH_QUERY(item)                                                                           \
	item(Comm_rank) item(Comm_size) item(Comm_test_inter) item(Comm_group)                     \
		item(Comm_remote_group) item(Group_size) item(Group_translate_ranks)               \
			item(Group_free)
#define DECLARE(name) static int (*name)(uintptr_t first, ...);
EACH_QUERY(DECLARE)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kl_map by_handle;
static struct kl_map counts; // Of the communicators that have had the same members.
static struct kl_communicator *_Atomic world;

// A program has its own copy of each of the library's variables that it names.
static uintptr_t find_variable(void *library, const char *name)
{
	return (uintptr_t)(kl_vendors_symbol(RTLD_DEFAULT, name)
				   ?: kl_vendors_symbol(library, name));
}

static bool is_like_mpich(void *library, const char *path)
{
	char text[MAX_VERSION_BYTES] = "";
	int (*get_version)(char *, int *) = kl_vendors_symbol(library, "PMPI_Get_library_version");
	// MPICH also builds a library with the standard's interface.
	return get_version && !strstr(path, "libmpi_abi") && !get_version(text, &(int){ 0 }) &&
	       (strstr(text, "MPICH") || strstr(text, "Intel(R) MPI"));
}

bool kl_mpi_library_find(void)
{
	if (kl_mpi.init)
		return true;
	void *near = kl_vendors_open("libmpi"),
	     *init = near ? kl_vendors_symbol(near, "PMPI_Init") : NULL;
	Dl_info place;
	void *library = init && dladdr(init, &place) ? kl_vendors_open_at(init) : NULL;
	if (!library)
		return false;
	struct kl_mpi_library found = { 0 };
	if (kl_vendors_symbol(library, "ompi_mpi_comm_world") &&
	    !strstr(place.dli_fname, "libmpi_abi"))
		found = (struct kl_mpi_library){ .is_known = true,
						 .world = find_variable(library,
									"ompi_mpi_comm_world"),
						 find_variable(library, "ompi_mpi_comm_null"),
						 1,
						 0,
						 -2 };
	else if (is_like_mpich(library, place.dli_fname))
		found = (struct kl_mpi_library){
			.is_known = true, true, MPICH_WORLD, MPICH_NULL_COMM, UINTPTR_MAX, 1, -1
		};
#define LOOK_UP(name)                                                                              \
	found.is_known &= ((name) = kl_vendors_symbol(library, "PMPI_" #name)) != NULL;
	EACH_QUERY(LOOK_UP)
	found.type_size = kl_vendors_symbol(library, "PMPI_Type_size_x");
	found.is_known &= found.type_size != NULL;
	if (!found.is_known)
		kl_session_note(KL_SOURCE_MPI, KL_STATUS_INCOMPLETE, place.dli_fname,
				" has the interface of neither Open MPI nor MPICH, so its calls "
				"have only times");
	found.handle = library;
	found.init = init;
	kl_mpi = found;
	return true;
}

// Returns a hash of the group's ranks in the world, which it leaves in the communicator.
static uint64_t list_peers(struct kl_communicator *communicator, uintptr_t handle,
			   int (*get_group)(uintptr_t, ...))
{
	uintptr_t group = 0, all = 0;
	int count = 0;
	get_group(handle, &group);
	Comm_group(kl_mpi.world, &all);
	Group_size(group, &count);
	KL_SCOPED(free)
	int *own = calloc((size_t)count + 1, sizeof(int)),
	    *peers = calloc((size_t)count + 1, sizeof(int));
	uint64_t hash = 0;
	free(kl_take(communicator->peers));
	if (own && peers) {
		for (int i = 0; i < count; i++)
			own[i] = i;
		Group_translate_ranks(group, count, own, all, peers);
		hash = kl_hash_bytes((const char *)peers, (size_t)count * sizeof(int), 0);
		communicator->peers =
			memcmp(own, peers, (size_t)count * sizeof(int)) ? kl_take(peers) : NULL;
		communicator->peer_count = count;
	}
	communicator->members += count;
	Group_free((uintptr_t)&group);
	Group_free((uintptr_t)&all);
	return hash;
}

// Communicators with the same members are made in the same order on all of them.
static struct kl_communicator *describe(uintptr_t handle)
{
	struct kl_communicator *communicator = calloc(1, sizeof(*communicator));
	if (!communicator)
		return NULL;
	Comm_rank(handle, &communicator->rank);
	if (handle == kl_mpi.world) {
		Comm_size(handle, &communicator->members);
		communicator->peer_count = communicator->members;
		kl_message_set_rank(communicator->rank, communicator->members);
		world = communicator;
		return communicator;
	}
	int is_inter = 0;
	Comm_test_inter(handle, &is_inter);
	communicator->is_inter = is_inter;
	uint64_t hash = list_peers(communicator, handle, Comm_group);
	hash += is_inter ? list_peers(communicator, handle, Comm_remote_group) : 0;
	uint64_t count = kl_map_get(&counts, hash) + 1;
	communicator->id = (int64_t)(kl_hash_word(hash + count) >> 17 | 1);
	if (kl_map_set(&counts, hash, count) &&
	    kl_map_set(&by_handle, handle, (uintptr_t)communicator))
		return communicator;
	free(communicator->peers);
	free(communicator);
	return NULL;
}

struct kl_communicator *kl_communicator_find(uintptr_t handle)
{
	if (handle == kl_mpi.world && world)
		return world;
	// A program that uses only sessions has no world to ask about.
	if (handle == kl_mpi.null_comm || (handle != kl_mpi.world && !world))
		return NULL;
	pthread_mutex_lock(&lock);
	struct kl_communicator *found =
		handle == kl_mpi.world ? world : (void *)(uintptr_t)kl_map_get(&by_handle, handle);
	found = found ?: describe(handle);
	pthread_mutex_unlock(&lock);
	return found;
}

void kl_communicator_forget(uintptr_t handle)
{
	pthread_mutex_lock(&lock);
	struct kl_communicator *found = (void *)(uintptr_t)kl_map_get(&by_handle, handle);
	kl_map_set(&by_handle, handle, 0);
	pthread_mutex_unlock(&lock);
	if (found)
		free(found->peers);
	free(found);
}

void kl_communicator_find_world(void)
{
	int (*is_initialized)(int *) = kl_vendors_symbol(kl_mpi.handle, "PMPI_Initialized"),
				  (*is_finalized)(int *) =
					  kl_vendors_symbol(kl_mpi.handle, "PMPI_Finalized");
	int has_begun = 0, has_ended = 1;
	if (kl_mpi.is_known && is_initialized && is_finalized && !is_initialized(&has_begun) &&
	    !is_finalized(&has_ended) && has_begun && !has_ended)
		kl_communicator_find(kl_mpi.world);
}
