// Puts the wrappers into each library's table of imported functions. Exporting MPI's names instead
// would deceive the programs that test whether MPI is there.
//
// Open MPI's Fortran bindings call PMPI, so in those libraries these names are taken too. A wrapper
// calls what its library would have, which may be another tool.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/map.h"
#include "base/vec.h"
#include "record/mpi/functions.h"
#include "record/mpi/library.h"
#include "record/session.h"
#include "record/vendors.h"

#if defined(__x86_64__)
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

struct library {
	char *path;
	uintptr_t base, sealed_start, sealed_end; // The loader has made those pages read-only.
};

// No call of the loader is made with the lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kl_map seen;
static uint64_t seen_unloads;

typedef KL_VEC(struct library) libraries;

static int note_library(struct dl_phdr_info *info, size_t size KL_UNUSED, void *state)
{
	pthread_mutex_lock(&lock);
	if (info->dlpi_subs != seen_unloads)
		kl_map_deinit(&seen);
	seen_unloads = info->dlpi_subs;
	bool is_seen = kl_map_get(&seen, info->dlpi_addr);
	pthread_mutex_unlock(&lock);
	if (is_seen)
		return 0;
	struct library library = { strdup(info->dlpi_name), info->dlpi_addr };
	uintptr_t page_mask = -(uintptr_t)getpagesize();
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_GNU_RELRO) {
			library.sealed_start = (info->dlpi_addr + part->p_vaddr) & page_mask;
			library.sealed_end =
				(info->dlpi_addr + part->p_vaddr + part->p_memsz) & page_mask;
		}
	if (library.path && !kl_vec_push((libraries *)state, library))
		free(library.path);
	return 0;
}

static bool begins_with_any(const char *path, const char *const *starts)
{
	const char *name = strrchr(path, '/');
	while (name && *starts && strncmp(name + 1, *starts, strlen(*starts)) != 0)
		starts++;
	return name && *starts;
}

// A program that takes a function's address has a stub that stands for it, and leads to the
// wrapper.
static void *resolve(void *scope, const char *name)
{
	void *found = kl_vendors_symbol(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	if (found && dladdr1(found, &(Dl_info){ 0 }, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	    symbol->st_shndx == SHN_UNDEF)
		return kl_vendors_symbol(kl_mpi.handle, name);
	return found ?: kl_vendors_symbol(scope, name);
}

// NULL if the function has another target, as in a second MPI library.
static void *claim(struct kl_mpi_function *function, unsigned form, void *target)
{
	void *known = NULL;
	return target && (atomic_compare_exchange_strong(&function->targets[form], &known,
							 target) ||
			  known == target)
		       ? function->wrappers[form]
		       : NULL;
}

static void replace(const struct library *library, uintptr_t slot, void *wrapper)
{
	bool is_sealed = slot >= library->sealed_start && slot < library->sealed_end;
	void *page = (void *)(slot & -(uintptr_t)getpagesize());
	pthread_mutex_lock(&lock);
	bool is_open = !is_sealed || !mprotect(page, 1, PROT_READ | PROT_WRITE);
	if (is_open)
		__atomic_store_n((void **)slot, wrapper, __ATOMIC_RELEASE);
	if (is_sealed)
		mprotect(page, 1, PROT_READ);
	pthread_mutex_unlock(&lock);
	if (!is_open)
		kl_session_note(KL_SOURCE_MPI, KL_STATUS_UNTRACED, library->path,
				" could not be changed, so its calls are not recorded");
}

static void hook_imports(const struct library *library, void *handle, const ElfW(Dyn) * dynamic)
{
	static const char *const bindings[] = { "libmpi_mpifh", "libmpi_usempi", "libmpifort",
						"libmpichfort", NULL };
	uintptr_t tags[DT_JMPREL + 1] = { 0 };
	for (; dynamic->d_tag != DT_NULL; dynamic++)
		if (dynamic->d_tag > 0 && dynamic->d_tag <= DT_JMPREL)
			tags[dynamic->d_tag] = dynamic->d_un.d_ptr;
	// The loader leaves a table that it cannot write to as it is in the file.
	uintptr_t shift = tags[DT_SYMTAB] < library->base ? library->base : 0;
	const ElfW(Sym) *symbols = (const void *)(tags[DT_SYMTAB] + shift);
	const uintptr_t tables[][2] = { { tags[DT_RELA], tags[DT_RELASZ] },
					{ tags[DT_JMPREL], tags[DT_PLTRELSZ] } };
	int is_ours = -1;
	for (size_t i = 0; i < KL_COUNT(tables); i++) {
		const ElfW(Rela) *first = (const void *)(tables[i][0] + shift);
		for (const ElfW(Rela) *entry = first; entry < first + tables[i][1] / sizeof(*entry);
		     entry++) {
			const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
			if (!IS_IMPORT(ELF64_R_TYPE(entry->r_info)) ||
			    symbol->st_shndx != SHN_UNDEF)
				continue;
			const char *name =
				(const char *)(tags[DT_STRTAB] + shift + symbol->st_name);
			unsigned form;
			struct kl_mpi_function *function = kl_mpi_function_find(name, &form);
			if (!function ||
			    (form & KL_MPI_PROFILING && !begins_with_any(library->path, bindings)))
				continue;
			is_ours =
				is_ours < 0 ? resolve(handle, "PMPI_Init") == kl_mpi.init : is_ours;
			void *wrapper =
				is_ours ? claim(function, form, resolve(handle, name)) : NULL;
			if (wrapper)
				replace(library, library->base + entry->r_offset, wrapper);
		}
	}
}

// Opening it waits for a load that another thread has not finished.
static void hook_library(const struct library *library)
{
	static const char *const insides[] = { "mca_", "libmca_", NULL };
	void *handle = dlopen(*library->path ? library->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map = NULL;
	if (handle && !dlinfo(handle, RTLD_DI_LINKMAP, &map) && map->l_addr == library->base &&
	    map->l_ld && !begins_with_any(library->path, insides))
		hook_imports(library, handle, map->l_ld);
	if (handle)
		dlclose(handle);
	dlerror();
	pthread_mutex_lock(&lock);
	kl_map_set(&seen, library->base, true);
	pthread_mutex_unlock(&lock);
}

void kl_mpi_attach(void)
{
	static _Atomic bool has_asked;
	if (!kl_mpi_library_find())
		return;
	KL_SCOPED(kl_vec) libraries fresh = { 0 };
	dl_iterate_phdr(note_library, &fresh);
	kl_vec_each (library, &fresh) {
		hook_library(library);
		free(library->path);
	}
	if (!atomic_exchange(&has_asked, true))
		kl_communicator_find_world();
}

void *kl_mpi_offer(const char *name, void *found)
{
	unsigned form;
	struct kl_mpi_function *function = kl_mpi.init ? kl_mpi_function_find(name, &form) : NULL;
	void *wrapper = function && found == resolve(kl_mpi.handle, name)
				? claim(function, form, found)
				: NULL;
	dlerror();
	return wrapper ?: found;
}
