#include "spool/stale.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "spool/journal.h"

static bool has_file(const char *directory, const char *name)
{
	KL_SCOPED(close) int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 && !faccessat(fd, name, F_OK, 0);
}

// A spool gets its journal only once its collector has the lock.
bool kl_is_spool(const char *directory)
{
	return has_file(directory, KL_JOURNAL_FILE) || has_file(directory, "1.spool");
}

// Whether a collector still has the spool.
static bool is_held(const char *path)
{
	KL_SCOPED(kl_spool_close) struct kl_spool *spool = NULL;
	kl_error_destroy(kl_spool_open(path, &spool));
	if (!spool)
		return false;
	KL_SCOPED(close) int fd = kl_spool_open_file(spool, KL_CONTROL_FILE, O_RDONLY);
	struct kl_process_header collector = { .pid = spool->control->origin.collector_pid };
	return fd >= 0 && kl_spool_process_runs(spool, fd, &collector);
}

static int compare_newest_first(const void *a, const void *b)
{
	int64_t first = ((const struct kl_stale_spool *)a)->changed_ns;
	int64_t second = ((const struct kl_stale_spool *)b)->changed_ns;
	return (first < second) - (first > second);
}

static bool is_listed(const struct kl_stale_spools *spools, const char *path)
{
	kl_vec_each (spool, spools)
		if (!strcmp(spool->path, path))
			return true;
	return false;
}

static struct kl_error *find_in(const char *place, struct kl_stale_spools *ret)
{
	KL_SCOPED(free) char *absolute = realpath(place, NULL);
	KL_SCOPED(closedir) DIR *directory = absolute ? opendir(absolute) : NULL;
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		struct kl_stale_spool found;
		struct stat status;
		if (strncmp(entry->d_name, KL_SPOOL_PREFIX, strlen(KL_SPOOL_PREFIX)) != 0 ||
		    snprintf(found.path, sizeof(found.path), "%s/%s", absolute, entry->d_name) >=
			    KL_PATH_BYTES ||
		    lstat(found.path, &status) || !S_ISDIR(status.st_mode) ||
		    status.st_uid != geteuid() || is_listed(ret, found.path) ||
		    !kl_is_spool(found.path) || is_held(found.path) || !kl_is_spool(found.path))
			continue;
		found.changed_ns = status.st_mtim.tv_sec * KL_NS_PER_S + status.st_mtim.tv_nsec;
		if (!kl_vec_push(ret, found))
			return kl_error_nomem();
	}
	if (ret->count)
		qsort(ret->items, ret->count, sizeof(*ret->items), compare_newest_first);
	return NULL;
}

struct kl_error *kl_stale_find(const char *directory, struct kl_stale_spools *ret)
{
	const char *places[6] = { directory };
	if (!directory)
		kl_spool_places(places);
	for (const char **place = places; *place; place++)
		KL_TRY(find_in(*place, ret));
	return NULL;
}

pid_t kl_spool_find_writer(const struct kl_spool *spool)
{
	KL_SCOPED(kl_vec) struct kl_spool_numbers numbers = { 0 };
	kl_error_destroy(kl_spool_list_processes(spool, &numbers));
	kl_vec_each (number, &numbers) {
		KL_SCOPED(close) int fd = kl_spool_open_process(spool, *number, O_RDONLY);
		struct kl_process_header header;
		if (kl_read_all(fd, &header, sizeof(header), 0) &&
		    header.magic == KL_PROCESS_MAGIC && kl_spool_process_runs(spool, fd, &header))
			return header.pid;
	}
	return 0;
}
