#include "import/import.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "counters/workload.h"
#include "import/gather.h"
#include "import/plan.h"
#include "import/readers.h"
#include "store/outline.h"

// An open input, with one of the three; or a workload or a folder, with none.
struct source {
	const char *path;
	struct kl_trace *trace;
	struct kl_store *database; // rocprofv3's.
	struct kl_input *text;
	// Or it stands for these traces, or for this job.
	const struct kl_paths *paths;
	const struct kl_job *job;
};

static void source_cleanup(struct source *source)
{
	kl_trace_close(source->trace);
	kl_store_close(source->database);
	kl_input_close(source->text);
}

// What is no regular file, or is empty, is left for the store to refuse.
static struct kl_error *source_init(struct source *source, const char *path)
{
	static const char magic[] = "SQLite format 3";
	struct stat file;
	source->path = path;
	if (kl_is_directory(path))
		return NULL;
	if (!stat(path, &file) && S_ISREG(file.st_mode)) {
		struct kl_error *err = kl_input_open(path, &source->text);
		if (err)
			return kl_error_wrap(err, "cannot read %s", path);
		if (memcmp(source->text->bytes, magic,
			   KL_MIN(source->text->length, sizeof(magic))) != 0)
			return NULL;
		kl_input_close(kl_take(source->text));
	}
	KL_TRY(kl_store_open_any(path, &source->database));
	bool is_rocprofs;
	KL_TRY(kl_store_has_table(source->database, "rocpd_kernel_dispatch", &is_rocprofs));
	return is_rocprofs ? NULL : kl_trace_adopt(kl_take(source->database), &source->trace);
}

static bool is_json(const struct kl_input *text)
{
	const char *start = text->bytes + strspn(text->bytes, " \t\r\n");
	const char *second = start + (*start != 0) + (*start ? strspn(start + 1, " \t\r\n") : 0);
	return *start == '{' || !strncmp(start, "//", 2) ||
	       (*start == '[' && strchr("{]", *second));
}

// The tables of one run of rocprofv3 refer to each other, so they are settled together.
static struct kl_error *settle_tables(struct kl_feed *feed, bool *has_tables)
{
	bool had_tables = *has_tables;
	*has_tables = false;
	return had_tables ? kl_feed_settle(feed, "rocprof") : NULL;
}

static struct kl_error *add(struct kl_feed *feed, struct source *source, int64_t index,
			    bool *has_tables)
{
	struct kl_input *text = source->text;
	bool is_table = text && !is_json(text),
	     is_chrome = text && !is_table && !strstr(text->bytes, "\"rocprofiler-sdk-tool\"");
	if (!is_table)
		KL_TRY(settle_tables(feed, has_tables));
	if (source->trace && source->trace->is_own) {
		KL_TRY(kl_metadata_add(&feed->metadata, source->trace, true));
		// What happened between two recordings is in neither.
		if (index)
			KL_WRITE_INTEGERS(feed->copier.writer, KL_TABLE_BREAK, 0, 0,
					  source->trace->origin_ns);
		return kl_copier_add(&feed->copier, source->trace, NULL);
	}
	KL_TRY(kl_metadata_set(&feed->metadata, "outcome", "recorded by another tool"));
	if (source->trace) {
		struct kl_writer *writer = feed->copier.writer;
		int64_t before = kl_writer_last_key(writer, KL_TABLE_API) +
				 kl_writer_last_key(writer, KL_TABLE_OP);
		KL_TRY(kl_metadata_add(&feed->metadata, source->trace, false));
		KL_TRY(kl_copier_add(&feed->copier, source->trace, NULL));
		feed->event_count = kl_writer_last_key(writer, KL_TABLE_API) +
				    kl_writer_last_key(writer, KL_TABLE_OP) - before;
		return kl_feed_settle(feed, "rpd");
	}
	if (!text) {
		KL_TRY(source->database ? kl_read_rocprof_database(feed, source->database)
					: kl_read_workload(feed, source->path));
		return kl_feed_settle(feed, "rocprof");
	}
	struct kl_error *err = is_table	   ? kl_read_rocprof_csv(feed, text)
			       : is_chrome ? kl_read_chrome(feed, text, index)
					   : kl_read_rocprof_json(feed, text);
	if (err)
		return kl_error_wrap(err, "cannot read %s", source->path);
	*has_tables = is_table;
	return is_table ? NULL : kl_feed_settle(feed, is_chrome ? "chrome" : "rocprof");
}

static struct kl_error *finish(struct kl_feed *feed)
{
	struct kl_copier *copier = &feed->copier;
	if (copier->has_span) {
		KL_TRY(kl_metadata_set_integer(&feed->metadata, "start_ns", copier->start_ns));
		KL_TRY(kl_metadata_set_integer(&feed->metadata, "end_ns", copier->end_ns));
	}
	kl_metadata_write(&feed->metadata, copier->writer);
	kl_copier_finish(copier);
	return kl_writer_finish(copier->writer);
}

struct kl_error *kl_import(const char *const *inputs, size_t count, const char *output)
{
	KL_SCOPED(kl_feed) struct kl_feed feed = { 0 };
	KL_TRY(kl_writer_open(output, &feed.copier.writer));
	bool has_tables = false;
	for (size_t i = 0; i < count; i++) {
		KL_SCOPED(source) struct source source = { inputs[i] };
		KL_TRY(kl_is_folder(inputs[i])
			       ? kl_import_open(inputs[i], KL_NEEDS_TOTALS, NULL, &source.trace)
			       : source_init(&source, inputs[i]));
		KL_TRY(add(&feed, &source, (int64_t)i, &has_tables));
	}
	KL_TRY(settle_tables(&feed, &has_tables));
	return finish(&feed);
}

static struct kl_error *add_placed(struct kl_feed *feed, const struct kl_placing *placing,
				   bool *has_tables)
{
	const struct kl_source_trace *own = placing->source;
	KL_SCOPED(source) struct source source = { own->path };
	if (own->failure)
		return NULL;
	// Ranks run side by side, so there is no break between them.
	if (!placing->node && !own->leader->warp.knots.count) {
		KL_TRY(source_init(&source, own->path));
		return add(feed, &source, own->first_rank < 0 ? (int64_t)own->place : 0,
			   has_tables);
	}
	KL_TRY(settle_tables(feed, has_tables));
	KL_TRY(kl_import_open(own->path, KL_NEEDS_TOTALS, NULL, &source.trace));
	KL_TRY(kl_metadata_add_moved(&feed->metadata, source.trace));
	feed->copier.node = placing->node;
	feed->copier.warp = &own->leader->warp;
	struct kl_error *err = kl_copier_add(&feed->copier, source.trace, NULL);
	feed->copier.node = 0;
	feed->copier.warp = NULL;
	return err;
}

// An input that was named must be readable. Of a folder, one is enough.
static struct kl_error *check_failures(const struct kl_job *job, const char *const *inputs,
				       size_t count)
{
	const struct kl_source_trace *first = *job->ordered.items;
	kl_vec_each (source, &job->ordered)
		for (size_t i = 0; (*source)->failure && i < count; i++)
			if (!strcmp((*source)->path, inputs[i]))
				return kl_error_new(KL_ERR_FORMAT, "%s", (*source)->failure);
	return job->members.count ? NULL : kl_error_new(KL_ERR_FORMAT, "%s", first->failure);
}

struct kl_error *kl_import_merge(const char *const *inputs, size_t count, const char *output)
{
	KL_SCOPED(kl_feed) struct kl_feed feed = { 0 };
	KL_SCOPED(kl_paths) struct kl_paths found = { 0 }, paths = { 0 };
	KL_SCOPED(kl_job_destroy) struct kl_job *job = kl_job_create();
	KL_SCOPED(free) struct kl_placing *placings = NULL;
	KL_TRY(kl_error_unless(job));
	KL_TRY(kl_writer_open(output, &feed.copier.writer));
	for (size_t i = 0; i < count; i++)
		KL_TRY(kl_gather_paths(&found, inputs[i]));
	kl_vec_each (path, &found)
		if (!kl_is_same_file(*path, output))
			KL_TRY(kl_paths_add(&paths, "%s", *path));
	if (!paths.count)
		return kl_error_new(KL_ERR_IO, "cannot write %s: it is the only trace there",
				    output);
	KL_TRY(kl_gather(job, &paths, &(struct kl_gathering){ 0 }));
	KL_TRY(kl_job_finish(job));
	KL_TRY(check_failures(job, inputs, count));
	KL_TRY(kl_plan_make(job, &placings));
	bool has_tables = false;
	for (const struct kl_placing *placing = placings; placing->source; placing++)
		KL_TRY(add_placed(&feed, placing, &has_tables));
	KL_TRY(settle_tables(&feed, &has_tables));
	KL_TRY(kl_plan_write(job, placings, &feed));
	return finish(&feed);
}

static struct kl_error *write_part(struct kl_feed *feed, struct kl_trace *trace,
				   const struct kl_choice *choice)
{
	KL_SCOPED(kl_part) struct kl_part part = { 0 };
	KL_TRY(kl_part_init(&part, choice, trace));
	KL_TRY(kl_metadata_add(&feed->metadata, trace, false));
	KL_TRY(kl_copier_add(&feed->copier, trace, &part));
	kl_vec_each (region, &part.regions)
		KL_WRITE_INTEGERS(feed->copier.writer, KL_TABLE_BREAK, 0, region->pid,
				  region->end_ns);
	if (choice->start.unit)
		KL_TRY(kl_metadata_set_integer(&feed->metadata, "window_start_ns", part.start_ns));
	if (choice->end.unit)
		KL_TRY(kl_metadata_set_integer(&feed->metadata, "window_end_ns", part.end_ns));
	bool has_folded, has_events;
	KL_TRY(kl_trace_has_rows(trace, "kl_path WHERE folded_calls > 0", &has_folded));
	KL_TRY(kl_trace_has_rows(trace, "kl_event", &has_events));
	kl_copier_remark(&feed->copier, "capture", 0, "note",
			 "this is a part of a trace; the other counts here are those of the whole");
	if (has_folded)
		kl_copier_remark(&feed->copier, "capture", 0, "incomplete",
				 "short calls were kept only in the totals of the whole, so this "
				 "part lacks them; record with --all-calls");
	if (has_events)
		kl_copier_remark(
			&feed->copier, "capture", 0, "incomplete",
			"perf events are summed for the whole trace only, so this part lacks them");
	return finish(feed);
}

struct health_copier {
	struct kl_sink sink;
	struct kl_copier *copier;
};

static struct kl_error *copy_health(struct kl_sink *sink, const struct kl_value *row)
{
	struct kl_copier *copier = ((struct health_copier *)sink)->copier;
	kl_copier_sum(copier, KL_TABLE_HEALTH,
		      (int64_t[KL_SUMS_MAX_COLUMNS]){ kl_copier_text(copier, row[0].bytes),
						      row[1].integer, row[2].integer,
						      kl_copier_text(copier, row[3].bytes),
						      kl_copier_text(copier, row[4].bytes) });
	return NULL;
}

static struct kl_error *write_hollow(const struct kl_job *job, const char *output)
{
	KL_SCOPED(kl_feed) struct kl_feed feed = { 0 };
	KL_SCOPED(free) struct kl_placing *placings = NULL;
	KL_TRY(check_failures(job, NULL, 0));
	KL_TRY(kl_writer_open(output, &feed.copier.writer));
	KL_TRY(kl_plan_make(job, &placings));
	KL_TRY(kl_plan_write(job, placings, &feed));
	KL_TRY(kl_metadata_set(&feed.metadata, "command",
			       job->sources.items[job->members.items->source].command));
	kl_vec_each (member, &job->members)
		KL_WRITE_ROW(feed.copier.writer, KL_TABLE_RANK, 0, kl_integer(member->pid),
			     kl_integer(member->rank), kl_integer(job->size), kl_text(member->host),
			     kl_integer(0));
	int place = kl_joinable_find(&kl_analysis_health);
	KL_TRY(kl_joined_list(&job->tables[place], place,
			      &(struct health_copier){ { copy_health }, &feed.copier }.sink));
	return finish(&feed);
}

// With a choice, the source has a trace of our own.
static struct kl_error *convert(struct source *source, const struct kl_choice *choice,
				const char *output)
{
	if (!choice && source->job)
		return write_hollow(source->job, output);
	if (!choice && source->paths)
		return kl_import_merge((const char *const *)source->paths->items,
				       source->paths->count, output);
	if (!choice && kl_is_folder(source->path))
		return kl_import_merge(&source->path, 1, output);
	KL_SCOPED(kl_feed) struct kl_feed feed = { 0 };
	KL_TRY(kl_writer_open(output, &feed.copier.writer));
	if (choice)
		return write_part(&feed, source->trace, choice);
	bool has_tables = false;
	KL_TRY(add(&feed, source, 0, &has_tables));
	KL_TRY(settle_tables(&feed, &has_tables));
	return finish(&feed);
}

// More connections to the source's trace, which a conversion replaces too.
struct twins {
	struct kl_trace **traces;
	size_t count;
};

static struct kl_error *open_twins(struct twins twins, const char *file)
{
	for (size_t i = 0; i < twins.count; i++) {
		kl_trace_close(kl_take(twins.traces[i]));
		KL_TRY(kl_trace_open(file, &twins.traces[i]));
	}
	return NULL;
}

static struct kl_error *convert_in_passing(struct source *source, const struct kl_choice *choice,
					   struct twins twins)
{
	char directory[PATH_MAX], file[PATH_MAX + sizeof("/trace.rpd")];
	snprintf(directory, sizeof(directory), "%s/kernlight-converted-XXXXXX",
		 kl_temporary_directory());
	if (!mkdtemp(directory))
		return kl_error_errno("cannot convert %s in %s", source->path,
				      kl_temporary_directory());
	snprintf(file, sizeof(file), "%s/trace.rpd", directory);
	struct kl_error *err = convert(source, choice, file);
	source_cleanup(source);
	*source = (struct source){ source->path };
	if (!err)
		err = kl_trace_open(file, &source->trace) ?: open_twins(twins, file);
	unlink(file);
	rmdir(directory);
	if (!err)
		source->trace->is_converted = true;
	return err ? err : kl_store_rename(source->trace->store, source->path);
}

static struct kl_error *choose_part(struct source *source, const struct kl_choice *choice,
				    struct twins twins)
{
	if (!kl_choice_is_part(choice))
		return NULL;
	int64_t origin_ns = source->trace->origin_ns;
	KL_TRY(convert_in_passing(source, choice, twins));
	source->trace->origin_ns = origin_ns;
	return NULL;
}

struct kl_error *kl_import_open(const char *path, enum kl_need_of_reader need,
				const struct kl_choice *choice, struct kl_trace **ret)
{
	KL_SCOPED(source) struct source source = { 0 };
	KL_TRY(source_init(&source, path));
	const struct kl_trace *trace = source.trace;
	need = kl_choice_is_part(choice) ? KL_NEEDS_TOTALS : need;
	if (!trace || (!trace->is_own && (need == KL_NEEDS_TOTALS ||
					  (need == KL_NEEDS_ROWS && trace->describes_ops))))
		KL_TRY(convert_in_passing(&source, NULL, (struct twins){ 0 }));
	KL_TRY(choose_part(&source, choice, (struct twins){ 0 }));
	*ret = kl_take(source.trace);
	return NULL;
}

struct kl_error *kl_import_open_together(const struct kl_paths *paths,
					 const struct kl_choice *choice, struct kl_trace **ret)
{
	KL_SCOPED(source) struct source source = { *paths->items, .paths = paths };
	KL_TRY(convert_in_passing(&source, NULL, (struct twins){ 0 }));
	KL_TRY(choose_part(&source, choice, (struct twins){ 0 }));
	*ret = kl_take(source.trace);
	return NULL;
}

static struct kl_error *open_rank(const char *path, struct kl_trace **ret)
{
	return kl_import_open(path, KL_NEEDS_TOTALS, NULL, ret);
}

struct kl_error *kl_import_open_hollow(const char *name, struct kl_job *job, struct kl_trace **ret)
{
	KL_SCOPED(kl_job_destroy) struct kl_job *own = job;
	KL_SCOPED(source) struct source source = { name, .job = job };
	KL_TRY(kl_job_finish(job));
	KL_TRY(convert_in_passing(&source, NULL, (struct twins){ 0 }));
	job->open = open_rank;
	source.trace->is_hollow = true;
	source.trace->job = kl_take(own);
	*ret = kl_take(source.trace);
	return NULL;
}

struct kl_error *kl_import_open_outlined(const char *path, const struct kl_choice *choice,
					 size_t count, struct kl_trace **ret)
{
	KL_SCOPED(source) struct source source = { 0 };
	struct twins twins = { ret + 1, count - 1 };
	KL_TRY(source_init(&source, path));
	bool is_ready = source.trace && source.trace->is_own;
	if (is_ready && !kl_choice_is_part(choice))
		KL_TRY(kl_outline_is_current(source.trace->store, &is_ready));
	if (!is_ready)
		KL_TRY(convert_in_passing(&source, NULL, twins));
	else if (!kl_choice_is_part(choice))
		KL_TRY(open_twins(twins, path));
	KL_TRY(choose_part(&source, choice, twins));
	*ret = kl_take(source.trace);
	for (size_t i = 1; i < count; i++) {
		ret[i]->origin_ns = ret[0]->origin_ns;
		KL_TRY(kl_store_rename(ret[i]->store, path));
	}
	return NULL;
}

struct kl_error *kl_import_part(const char *input, const struct kl_choice *choice,
				const char *output)
{
	KL_SCOPED(source) struct source source = { input };
	KL_TRY(kl_import_open(input, KL_NEEDS_TOTALS, NULL, &source.trace));
	return convert(&source, choice, output);
}
