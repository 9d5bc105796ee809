#include "analyze/job.h"

#include <stdarg.h>

#include "analyze/blame.h"
#include "base/cleanup.h"

enum {
	MAX_NAMED = 8,
	// A channel has a place for each number between its first and its last, up to this many
	// more than it has visits. A paused recording leaves holes.
	MAX_HOLES = 1 << 20,
};

// The types of each kind's columns: a text, an integer, or an integer that may be NULL.
static const char *const shapes[] = {
	[KL_DIGEST_SOURCE] = "tt?iiti",	  [KL_DIGEST_FAILURE] = "t",
	[KL_DIGEST_RANK] = "iitiiiiiiit", [KL_DIGEST_VISIT] = "itiiiiiiiii",
	[KL_DIGEST_STEP] = "iii",	  [KL_DIGEST_TRAFFIC] = "ti?i",
};

static bool fits(const char *shape, const struct kl_value *row, size_t count)
{
	for (; count && *shape; shape++, row++, count--)
		if ((*shape == 't') != (row->type == KL_TYPE_TEXT))
			return false;
	return !count && !*shape;
}

// Gives each text of the row a number, and a copy that lasts.
static bool keep_texts(struct kl_job *job, struct kl_value *row, size_t count, uint32_t *ret_number)
{
	for (struct kl_value *value = row; value < row + count; value++) {
		if (value->type != KL_TYPE_TEXT)
			continue;
		*ret_number = kl_strings_intern(&job->texts, value->bytes, value->length);
		if (!*ret_number)
			return false;
		value->bytes = kl_job_text(job, *ret_number);
	}
	return true;
}

static struct kl_error *add_source(struct kl_job *job, int kind, const struct kl_value *row)
{
	struct kl_value path = kl_text(job->path);
	KL_TRY(kl_error_unless(keep_texts(job, &path, 1, &(uint32_t){ 0 })));
	struct kl_source_trace source = { path.bytes, "", "", "", row->bytes, job->place };
	if (kind == KL_DIGEST_SOURCE)
		source = (struct kl_source_trace){ path.bytes,
						   row[0].bytes,
						   row[1].bytes,
						   row[5].bytes,
						   NULL,
						   job->place,
						   row[2].type == KL_TYPE_INTEGER,
						   row[2].integer,
						   row[3].integer,
						   row[4].integer,
						   row[6].integer };
	source.first_visit = source.end_visit = job->visits.count;
	source.first_rank = -1;
	return kl_error_unless(kl_vec_push(&job->sources, source));
}

static struct kl_error *add_visit(struct kl_job *job, const struct kl_value *row, uint32_t name)
{
	const int64_t key[] = { row[2].integer, row[2].integer < 0 ? name : row[3].integer };
	int64_t sequence = KL_MAX(row[4].integer, 0);
	uint32_t number = kl_strings_intern(&job->channel_keys, (const char *)key, sizeof(key));
	KL_TRY(kl_error_unless(
		number &&
		(number <= job->channels.count ||
		 kl_vec_push(&job->channels, (struct kl_channel){ *key, 0, sequence, sequence }))));
	struct kl_channel *channel = &job->channels.items[number - 1];
	channel->members = KL_MAX(channel->members, row[5].integer);
	channel->first_sequence = KL_MIN(channel->first_sequence, sequence);
	channel->last_sequence = KL_MAX(channel->last_sequence, sequence);
	channel->visit_count++;
	KL_TRY(kl_spill_add(
		&job->visits,
		&(struct kl_visit){ row[8].integer,
				    KL_MAX(row[8].integer, row[9].integer),
				    row[10].integer,
				    { sequence },
				    0,
				    (int32_t)row[0].integer,
				    number - 1,
				    name,
				    row[6].integer,
				    row[7].integer >= 0 && row[7].integer == row[0].integer }));
	kl_vec_last(&job->sources).end_visit = job->visits.count;
	return NULL;
}

static struct kl_error *add_traffic(struct kl_job *job, const struct kl_value *row, uint32_t name)
{
	struct kl_tally *tally = kl_tallies_find(&job->traffic, (struct kl_key){ name });
	if (!tally)
		return kl_error_nomem();
	tally->times.count = kl_sum_ns(tally->times.count, row[1].integer);
	tally->times.total_ns = kl_sum_ns(tally->times.total_ns, row[3].integer);
	tally->notes[KL_TRAFFIC_BYTES] = kl_sum_ns(tally->notes[KL_TRAFFIC_BYTES], row[2].integer);
	tally->notes[KL_TRAFFIC_HAS_BYTES] |= row[2].type == KL_TYPE_INTEGER;
	return NULL;
}

static struct kl_error *add_row(struct kl_digest_sink *sink, int kind, const struct kl_value *given,
				size_t count)
{
	struct kl_job *job = (struct kl_job *)sink;
	if (kind >= KL_DIGEST_TABLE && kind < KL_DIGEST_TABLE + KL_JOINABLE_COUNT)
		return kl_joined_add(&job->tables[kind - KL_DIGEST_TABLE], kind - KL_DIGEST_TABLE,
				     given, count);
	if (kind < 0 || kind >= KL_DIGEST_TABLE || !fits(shapes[kind], given, count) ||
	    (kind > KL_DIGEST_FAILURE && !job->sources.count))
		return kl_error_new(KL_ERR_FORMAT, "the summary of %s is damaged", job->path);
	struct kl_value row[KL_ANALYSIS_MAX_COLUMNS] = { 0 };
	uint32_t name = 0, source = (uint32_t)job->sources.count - 1;
	KL_TRY(kl_error_unless(
		keep_texts(job, memcpy(row, given, count * sizeof(*row)), count, &name)));
	if (kind <= KL_DIGEST_FAILURE)
		return add_source(job, kind, row);
	if (kind == KL_DIGEST_VISIT)
		return add_visit(job, row, name);
	if (kind == KL_DIGEST_TRAFFIC)
		return add_traffic(job, row, name);
	if (kind == KL_DIGEST_STEP)
		return kl_spill_add(&job->steps,
				    &(struct kl_job_step){ row[0].integer, row[1].integer,
							   row[2].integer, 0, source });
	int64_t *first = &job->sources.items[source].first_rank;
	*first = *first < 0 ? row->integer : KL_MIN(*first, row->integer);
	return kl_error_unless(
		kl_vec_push(&job->members,
			    (struct kl_member){ (int32_t)row[0].integer, row[1].integer,
						row[3].integer, row[2].bytes, row[10].bytes, source,
						row[4].integer, row[5].integer, row[6].integer,
						row[7].integer, row[8].integer, row[9].integer }));
}

struct kl_job *kl_job_create(void)
{
	struct kl_job *job = calloc(1, sizeof(*job));
	if (job)
		*job = (struct kl_job){ { add_row },
					.visits = { sizeof(struct kl_visit) },
					.meetings = { sizeof(struct kl_meeting) },
					.steps = { sizeof(struct kl_job_step) } };
	return job;
}

static KL_PRINTF(2, 3) struct kl_error *add_loss(struct kl_job *job, const char *format, ...)
{
	char *text = NULL;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length >= 0 && !kl_vec_push(&job->losses, text)) {
		free(text);
		length = -1;
	}
	return kl_error_unless(length >= 0);
}

static bool is_source_before(const void *first, const void *second)
{
	const struct kl_source_trace *a = *(void *const *)first, *b = *(void *const *)second;
	return a->first_rank != b->first_rank ? (uint64_t)a->first_rank < (uint64_t)b->first_rank
					      : a->place < b->place;
}

struct turn {
	int64_t order, index;
};

// A trace that names no rank gets the next free one. Of two with one rank, the first has it.
static struct kl_error *settle_members(struct kl_job *job, struct kl_map *places)
{
	KL_SCOPED(kl_vec) KL_VEC(struct turn) turns = { 0 };
	int64_t free_rank = 0;
	kl_vec_each (member, &job->members) {
		free_rank = KL_MAX(free_rank, member->rank + 1);
		job->size = KL_MAX(job->size, member->size);
		KL_TRY(kl_error_unless(kl_vec_push(
			&turns,
			(struct turn){
				(int64_t)((uint64_t)(member->rank < 0 ? INT32_MAX : member->rank)
						  << 32 |
					  job->sources.items[member->source].place),
				member - job->members.items })));
	}
	KL_SCOPED(kl_vec) __typeof__(job->members) kept = { 0 };
	KL_TRY(kl_error_unless(kl_vec_sort(&turns, kl_is_less)));
	kl_vec_each (turn, &turns) {
		struct kl_member member = job->members.items[turn->index];
		uint64_t key = kl_map_key(member.source, (uint32_t)member.rank);
		member.rank = member.rank < 0 ? free_rank++ : member.rank;
		if (kept.count && kl_vec_last(&kept).rank == member.rank)
			KL_TRY(add_loss(job,
					"rank %jd is in both %s and %s, and the tables of ranks "
					"leave out the second",
					(intmax_t)member.rank,
					job->sources.items[kl_vec_last(&kept).source].path,
					job->sources.items[member.source].path));
		else
			KL_TRY(kl_error_unless(kl_vec_push(&kept, member) &&
					       kl_map_set(places, key, kept.count)));
	}
	kl_vec_deinit(&job->members);
	job->members = kept;
	kept.items = NULL;
	return NULL;
}

static struct kl_error *tell_losses(struct kl_job *job)
{
	kl_vec_each (source, &job->ordered)
		if ((*source)->failure)
			KL_TRY(add_loss(job, "%s", (*source)->failure));
	KL_SCOPED(kl_buffer) struct kl_buffer absent = { 0 };
	int64_t next = 0, runs = 0, count = 0;
	for (size_t i = 0; i <= job->members.count; i++) {
		int64_t rank = i < job->members.count
				       ? KL_MIN(job->members.items[i].rank, job->size)
				       : job->size;
		if (rank > next && runs++ < MAX_NAMED)
			kl_buffer_printf(&absent, rank > next + 1 ? "%s%jd to %jd" : "%s%jd",
					 count ? ", " : "", (intmax_t)next, (intmax_t)rank - 1);
		count += kl_span_ns(next, rank);
		next = rank + 1;
	}
	if (count)
		KL_TRY(add_loss(job,
				"there is no trace of %jd of the %jd ranks (%s%s), so waits for "
				"those count as transfer",
				(intmax_t)count, (intmax_t)job->size, kl_buffer_text(&absent),
				runs > MAX_NAMED ? ", ..." : ""));
	const struct kl_member *first = NULL;
	count = 0;
	kl_vec_each (member, &job->members)
		if (member->size && !strcmp(member->ending, "killed")) {
			first = first && first->end_ns <= member->end_ns ? first : member;
			count++;
		}
	if (first)
		return add_loss(job,
				count > 1 ? "rank %jd stopped first, of %jd that were killed"
					  : "rank %jd was killed",
				(intmax_t)first->rank, (intmax_t)count);
	return NULL;
}

static struct kl_error *make_meetings(struct kl_job *job)
{
	kl_vec_each (channel, &job->channels) {
		channel->first_meeting = job->meetings.count + 1;
		channel->meeting_count =
			(size_t)KL_MIN(channel->last_sequence - channel->first_sequence,
				       channel->visit_count + MAX_HOLES) +
			1;
		for (size_t i = 0; i < channel->meeting_count; i++)
			KL_TRY(kl_spill_add(&job->meetings, &(struct kl_meeting){ 0 }));
	}
	return NULL;
}

static void number_rows(struct kl_job *job, const struct kl_map *places)
{
	kl_vec_each (source, &job->sources)
		for (size_t i = source->first_visit; i < source->end_visit; i++) {
			struct kl_visit *visit = kl_job_visit(job, i);
			const struct kl_channel *channel = &job->channels.items[visit->channel];
			size_t place = (size_t)(visit->sequence - channel->first_sequence);
			visit->rank =
				(int32_t)kl_map_get(
					places, kl_map_key((uint32_t)(source - job->sources.items),
							   (uint32_t)visit->rank)) -
				1;
			visit->meeting = visit->rank >= 0 && place < channel->meeting_count
						 ? channel->first_meeting + place
						 : 0;
		}
	for (size_t i = 0; i < job->steps.count; i++) {
		struct kl_job_step *step = kl_spill_at(&job->steps, i);
		step->rank = (int64_t)kl_map_get(places,
						 kl_map_key(step->source, (uint32_t)step->rank)) -
			     1;
	}
}

static void move_times(struct kl_job *job)
{
	job->origin_ns = job->start_ns = INT64_MAX;
	job->end_ns = INT64_MIN;
	kl_vec_each (member, &job->members) {
		const struct kl_source_trace *source = &job->sources.items[member->source];
		member->start_ns = kl_warp_apply(&source->leader->warp, member->start_ns);
		member->end_ns = kl_warp_apply(&source->leader->warp, member->end_ns);
		job->origin_ns = KL_MIN(job->origin_ns,
					kl_warp_apply(&source->leader->warp, source->start_ns));
		if (member->start_ns < member->end_ns) {
			job->start_ns = KL_MIN(job->start_ns, member->start_ns);
			job->end_ns = KL_MAX(job->end_ns, member->end_ns);
		}
	}
	for (size_t i = 0; i < job->steps.count; i++) {
		struct kl_job_step *step = kl_spill_at(&job->steps, i);
		const struct kl_warp *warp = &job->sources.items[step->source].leader->warp;
		step->start_ns = kl_warp_apply(warp, step->start_ns);
		step->end_ns = kl_warp_apply(warp, step->end_ns);
	}
}

struct kl_error *kl_job_finish(struct kl_job *job)
{
	KL_SCOPED(kl_map) struct kl_map places = { 0 };
	kl_vec_each (source, &job->sources)
		KL_TRY(kl_error_unless(kl_vec_push(&job->ordered, source)));
	KL_TRY(kl_error_unless(kl_vec_sort(&job->ordered, is_source_before)));
	KL_TRY(settle_members(job, &places));
	KL_TRY(make_meetings(job));
	number_rows(job, &places);
	KL_TRY(kl_job_align(job));
	move_times(job);
	KL_TRY(kl_job_find_waits(job));
	return tell_losses(job);
}

struct kl_error *kl_job_get(struct kl_trace *trace, struct kl_job **ret)
{
	if (!trace->job) {
		int64_t count = 0;
		KL_TRY(kl_store_integers(trace->store, "SELECT max(id) FROM rocpd_api", 1, &count));
		if (trace->is_frugal && count > KL_FRUGAL_JOB_ROWS)
			return kl_error_new(KL_ERR_LARGE,
					    "this reads all of the trace's %.1f million calls",
					    (double)count / 1e6);
		KL_SCOPED(kl_job_destroy) struct kl_job *job = kl_job_create();
		KL_TRY(kl_error_unless(job));
		job->own = trace;
		KL_TRY(kl_digest_make(trace, 0,
				      kl_job_expect(job, kl_store_path(trace->store), 0)));
		KL_TRY(kl_job_finish(job));
		trace->job = kl_take(job);
	}
	*ret = trace->job;
	return NULL;
}

void kl_job_destroy(struct kl_job *job)
{
	if (!job)
		return;
	kl_vec_each (source, &job->sources)
		kl_vec_deinit(&source->warp.knots);
	kl_vec_each (loss, &job->losses)
		free(*loss);
	for (size_t i = 0; i < KL_JOINABLE_COUNT; i++)
		kl_joined_cleanup(&job->tables[i]);
	kl_blames_destroy(job->blames, job->blame_count);
	kl_strings_deinit(&job->texts);
	kl_strings_deinit(&job->channel_keys);
	kl_vec_deinit(&job->sources);
	kl_vec_deinit(&job->ordered);
	kl_vec_deinit(&job->members);
	kl_vec_deinit(&job->channels);
	kl_vec_deinit(&job->losses);
	kl_spill_cleanup(&job->visits);
	kl_spill_cleanup(&job->meetings);
	kl_spill_cleanup(&job->steps);
	kl_tallies_cleanup(&job->traffic);
	free(job);
}
