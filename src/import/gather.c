#include "import/gather.h"

#include <fcntl.h>
#include <sched.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/thread.h"
#include "counters/workload.h"
#include "import/import.h"

enum {
	MAX_THREADS = 64
};

bool kl_is_folder(const char *path)
{
	return kl_is_directory(path) && !kl_is_workload(path);
}

struct kl_error *kl_gather_paths(struct kl_paths *paths, const char *path)
{
	if (!kl_is_folder(path))
		return kl_paths_add(paths, "%s", path);
	KL_SCOPED(kl_paths) struct kl_paths files = { 0 };
	KL_TRY(kl_paths_find(&files, path, "*"));
	size_t before = paths->count;
	kl_vec_each (file, &files)
		if (kl_patterns_match("*.rpd *.rpd.gz *.json *.json.gz *.db", *file))
			KL_TRY(kl_paths_add(paths, "%s", *file));
	return paths->count > before ? NULL
				     : kl_error_new(KL_ERR_IO,
						    "cannot read %s: it is a folder with no .rpd, "
						    ".json or .db file; name a trace",
						    path);
}

// It has no name, and the caller closes *ret.
static struct kl_error *open_scratch(FILE **ret)
{
	KL_SCOPED(free)
	char *path = kl_path_join(kl_temporary_directory(), "kernlight-digest-XXXXXX");
	int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
	if (fd >= 0)
		unlink(path);
	*ret = fd < 0 ? NULL : fdopen(fd, "w+");
	struct kl_error *err =
		*ret ? NULL : kl_error_errno("cannot write in %s", kl_temporary_directory());
	if (err)
		close_cleanup(&fd);
	return err;
}

static struct kl_error *try_digest(const char *path, const struct kl_gathering *gathering,
				   FILE *file)
{
	KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
	KL_TRY(kl_import_open(path, KL_NEEDS_TOTALS, NULL, &trace));
	trace->tuning = gathering->tuning ?: trace->tuning;
	trace->is_frugal = gathering->is_frugal;
	struct kl_digest_writer writer = kl_digest_begin(file);
	KL_TRY(kl_digest_make(trace, gathering->tables, &writer.sink));
	return kl_digest_end(&writer);
}

// Leaves the file at the digest's start. A trace that fails halfway must leave none of its rows.
static struct kl_error *make_digest(const char *path, const struct kl_gathering *gathering,
				    FILE *file)
{
	rewind(file);
	struct kl_error *err = try_digest(path, gathering, file);
	if (err && err->code != KL_ERR_NOMEM) {
		rewind(file);
		struct kl_digest_writer writer = kl_digest_begin(file);
		struct kl_error *cause = err;
		err = KL_DIGEST_ADD(&writer.sink, KL_DIGEST_FAILURE, kl_text(cause->message))
			      ?: kl_digest_end(&writer);
		kl_error_destroy(cause);
	}
	rewind(file);
	return err;
}

struct kl_error *kl_gather_digest(const char *path, const struct kl_gathering *gathering, FILE *out)
{
	KL_SCOPED(fclose) FILE *file = NULL;
	KL_TRY(open_scratch(&file));
	KL_TRY(make_digest(path, gathering, file));
	struct kl_digest_writer writer = kl_digest_begin(out);
	KL_TRY(kl_digest_read(file, &writer.sink));
	return kl_digest_end(&writer);
}

struct pool {
	struct kl_job *job;
	const struct kl_paths *paths;
	const struct kl_gathering *gathering;
	_Atomic size_t next;
	pthread_mutex_t lock; // For the job and the error.
	struct kl_error *error;
};

static void *work(void *state)
{
	struct pool *pool = state;
	KL_SCOPED(fclose) FILE *file = NULL;
	struct kl_error *err = open_scratch(&file);
	for (size_t place; !err && (place = pool->next++) < pool->paths->count;) {
		const char *path = pool->paths->items[place];
		err = make_digest(path, pool->gathering, file);
		pthread_mutex_lock(&pool->lock);
		err = err ?: kl_digest_read(file, kl_job_expect(pool->job, path, place));
		pthread_mutex_unlock(&pool->lock);
	}
	pthread_mutex_lock(&pool->lock);
	if (err)
		pool->next = pool->paths->count;
	kl_error_keep(&pool->error, err);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct kl_error *kl_gather(struct kl_job *job, const struct kl_paths *paths,
			   const struct kl_gathering *gathering)
{
	struct pool pool = { job, paths, gathering, .lock = PTHREAD_MUTEX_INITIALIZER };
	cpu_set_t cores;
	size_t wanted = (size_t)gathering->thread_count
				?: sched_getaffinity(0, sizeof(cores), &cores)
				   ? 1
				   : (size_t)CPU_COUNT(&cores),
	       count = 0;
	pthread_t threads[MAX_THREADS];
	while (count + 1 < KL_MIN(KL_MIN(wanted, paths->count), MAX_THREADS) &&
	       kl_start_thread(&threads[count], work, &pool))
		count++;
	work(&pool);
	while (count)
		pthread_join(threads[--count], NULL);
	return pool.error;
}
