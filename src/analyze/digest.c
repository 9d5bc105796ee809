// The ranks of a trace, and the communication of their hosts.
#include "analyze/categories.h"
#include "analyze/digester.h"
#include "analyze/joinables.h"
#include "base/manner.h"
#include "store/schema.h"

#define IS_STRING(text) " IN (SELECT id FROM rocpd_string WHERE string = '" text "')"

static void digester_cleanup(struct kl_digester *digester)
{
	kl_vec_deinit(&digester->tenants);
	kl_map_deinit(&digester->tenant_by_pid);
	kl_map_deinit(&digester->tenant_by_rank);
	kl_map_deinit(&digester->tenant_by_device);
	kl_tallies_cleanup(&digester->traffic);
	kl_tallies_cleanup(&digester->sequences);
	kl_categories_destroy(digester->categories);
	kl_map_deinit(&digester->sorts);
}

// A row of kl_rank whose pid is that of a node stands for all its processes.
struct kl_tenant *kl_digester_find(const struct kl_digester *digester, int64_t pid)
{
	uint64_t place = digester->tenants.count == 1 ? 1
			 : kl_map_get(&digester->tenant_by_pid, (uint64_t)pid)
				   ?: kl_map_get(&digester->tenant_by_pid, (uint64_t)(pid - pid % KL_PID_STRIDE));
	return place ? &digester->tenants.items[place - 1] : NULL;
}

static struct kl_error *add_source(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	return KL_DIGEST_ADD(digester->sink, KL_DIGEST_SOURCE, kl_text(kl_cursor_text(row, 0)),
			     kl_text(kl_cursor_text(row, 1)), kl_cursor_value(row, 2),
			     kl_integer(kl_cursor_integer(row, 3)),
			     kl_integer(kl_cursor_integer(row, 4)), kl_text(kl_cursor_text(row, 5)),
			     kl_integer(kl_cursor_integer(row, 6) / KL_PID_STRIDE + 1));
}

static struct kl_error *add_tenant(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	int64_t rank = kl_cursor_integer(row, 1);
	uint64_t place = kl_map_get(&digester->tenant_by_rank, (uint64_t)rank);
	if (!place) {
		struct kl_tenant fresh = { rank, kl_cursor_integer(row, 2),
					   kl_trace_intern(digester->trace, row, 3),
					   digester->trace->empty_text,
					   .life_ns = { INT64_MAX, INT64_MIN } };
		KL_TRY(kl_error_unless(kl_vec_push(&digester->tenants, fresh) &&
				       kl_map_set(&digester->tenant_by_rank, (uint64_t)rank,
						  place = digester->tenants.count)));
	}
	int64_t *host_ns = &digester->tenants.items[place - 1].host_ns;
	*host_ns = kl_sum_ns(*host_ns, kl_cursor_integer(row, 4));
	return kl_error_unless(
		kl_map_set(&digester->tenant_by_pid, (uint64_t)kl_cursor_integer(row, 0), place));
}

static struct kl_error *note_process(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	int64_t pid = kl_cursor_integer(row, 0);
	struct kl_tenant *tenant = kl_digester_find(digester, pid);
	if (!tenant)
		return NULL;
	tenant->pid = tenant->has_talked || tenant->pid ? tenant->pid : pid;
	tenant->life_ns[0] = KL_MIN(tenant->life_ns[0], kl_cursor_integer(row, 1));
	tenant->life_ns[1] = KL_MAX(tenant->life_ns[1], kl_cursor_integer(row, 2));
	if (pid == tenant->pid)
		tenant->ending = kl_trace_intern(digester->trace, row, 3);
	return NULL;
}

static struct kl_error *count_traffic(struct kl_digester *digester, uint32_t name, int64_t ns,
				      int64_t size_bytes)
{
	struct kl_tally *tally = kl_tallies_add(&digester->traffic, (struct kl_key){ name }, ns);
	if (tally && size_bytes >= 0) {
		tally->notes[0] = kl_sum_ns(tally->notes[0], size_bytes);
		tally->notes[1] = true;
	}
	return kl_error_unless(tally);
}

struct kl_error *kl_digester_add_unnumbered(struct kl_digester *digester,
					    const struct kl_tenant *tenant, uint32_t name,
					    int64_t start_ns, int64_t end_ns)
{
	struct kl_value text = kl_trace_text(digester->trace, name);
	KL_TRY(count_traffic(digester, name, kl_span_ns(start_ns, end_ns), -1));
	struct kl_tally *count = kl_tallies_add(
		&digester->sequences,
		(struct kl_key){ (uint32_t)(tenant - digester->tenants.items), name }, 0);
	KL_TRY(kl_error_unless(count));
	bool is_barrier = strncmp(text.bytes, "gloo:", strlen("gloo:"))
				  ? !strcasestr(text.bytes, "cast")
				  : strstr(text.bytes, ":all") || strstr(text.bytes, "barrier");
	return KL_DIGEST_ADD(digester->sink, KL_DIGEST_VISIT, kl_integer(tenant->rank), text,
			     kl_integer(-1), kl_integer(0), kl_integer(count->times.count - 1),
			     kl_integer(0), kl_integer(is_barrier), kl_integer(-1),
			     kl_integer(start_ns), kl_integer(end_ns), kl_integer(-1));
}

// The row starts with a pid, a start and an end. A new process of the same rank is a new world.
static struct kl_tenant *note_talk(struct kl_digester *digester, const struct kl_cursor *row,
				   bool is_init)
{
	int64_t pid = kl_cursor_integer(row, 0), start_ns = kl_cursor_integer(row, 1),
		end_ns = kl_cursor_integer(row, 2);
	struct kl_tenant *tenant = kl_digester_find(digester, pid);
	if (!tenant)
		return NULL;
	start_ns = is_init ? end_ns : start_ns;
	tenant->world += is_init && tenant->is_initialised;
	tenant->is_initialised |= is_init;
	tenant->pid = tenant->has_talked ? tenant->pid : pid;
	tenant->talk_ns[0] = tenant->has_talked ? KL_MIN(tenant->talk_ns[0], start_ns) : start_ns;
	tenant->talk_ns[1] = tenant->has_talked ? KL_MAX(tenant->talk_ns[1], end_ns) : end_ns;
	tenant->has_talked = true;
	tenant->host_ns = kl_sum_ns(tenant->host_ns, kl_span_ns(start_ns, end_ns));
	return tenant;
}

static struct kl_error *add_mpi_call(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	uint32_t name = kl_trace_string(digester->trace, kl_cursor_integer(row, 3));
	struct kl_value text = kl_trace_text(digester->trace, name);
	bool is_init = !strncmp(text.bytes, "MPI_Init", strlen("MPI_Init"));
	const struct kl_tenant *tenant = note_talk(digester, row, is_init);
	if (!tenant || is_init)
		return NULL;
#define AT(column) kl_integer(kl_cursor_integer(row, column))
	bool has_message = kl_cursor_value(row, 4).type != KL_TYPE_NULL;
	KL_TRY(count_traffic(digester, name, kl_span_ns(AT(1).integer, AT(2).integer),
			     has_message ? AT(5).integer : -1));
	if (!has_message || AT(4).integer < KL_MANNER_COLLECTIVE || AT(7).integer < 0)
		return NULL;
	return KL_DIGEST_ADD(digester->sink, KL_DIGEST_VISIT, kl_integer(tenant->rank), text, AT(7),
			     kl_integer(tenant->world), AT(9), AT(8),
			     kl_integer(AT(4).integer == KL_MANNER_BARRIER), AT(6), AT(1), AT(2),
			     AT(5));
}

static struct kl_error *add_gloo_call(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	const struct kl_tenant *tenant = note_talk(digester, row, false);
	return tenant ? kl_digester_add_unnumbered(
				digester, tenant,
				kl_trace_ustring(digester->trace, kl_cursor_integer(row, 3)),
				kl_cursor_integer(row, 1), kl_cursor_integer(row, 2))
		      : NULL;
}

static struct kl_error *read_host(struct kl_digester *digester)
{
	struct kl_trace *trace = digester->trace;
	bool has_mpi = false, has_gloo = false;
	KL_TRY(kl_trace_has_rows(trace, "kl_symbol WHERE kind = '" KL_DOMAIN_MPI "'", &has_mpi));
	KL_TRY(kl_trace_has_rows(trace, "rocpd_ustring WHERE string GLOB 'gloo:*'", &has_gloo));
	// clang-format off
	if (has_mpi)
		KL_TRY(kl_trace_each(trace,
			"SELECT pid, start, \"end\", apiName_id, manner, bytes, peer, communicator, members,"
			" sequence FROM rocpd_api a LEFT JOIN kl_message ON api_id = a.id"
			" WHERE domain_id" IS_STRING(KL_DOMAIN_MPI) " ORDER BY a.id", add_mpi_call, digester));
	if (has_gloo)
		KL_TRY(kl_trace_each(trace,
			"SELECT pid, start, \"end\", args_id FROM rocpd_api WHERE args_id IN (SELECT id FROM"
			" rocpd_ustring WHERE string GLOB 'gloo:*') AND apiName_id" IS_STRING(KL_DOMAIN_MARKER)
			" ORDER BY start, id", add_gloo_call, digester));
	// clang-format on
	return NULL;
}

// With no ops, a rank computes whenever it does not communicate.
static struct kl_error *add_rank(const struct kl_digester *digester, const struct kl_tenant *tenant)
{
	const int64_t *span_ns = tenant->has_talked   ? tenant->talk_ns
				 : tenant->has_worked ? tenant->work_ns
						      : tenant->life_ns;
	int64_t start_ns = span_ns[0], end_ns = KL_MAX(span_ns[0], span_ns[1]);
	if (tenant->has_worked) {
		start_ns = KL_MIN(start_ns, tenant->work_ns[0]);
		end_ns = KL_MAX(end_ns, tenant->work_ns[1]);
	}
	int64_t total_ns = kl_span_ns(start_ns, end_ns);
	return KL_DIGEST_ADD(
		digester->sink, KL_DIGEST_RANK, kl_integer(tenant->rank), kl_integer(tenant->size),
		kl_trace_text(digester->trace, tenant->host), kl_integer(tenant->pid),
		kl_integer(start_ns), kl_integer(end_ns), kl_integer(tenant->kernel_ns),
		kl_integer(tenant->has_worked ? tenant->kernel_ns - tenant->collective_kernel_ns
					      : kl_span_ns(tenant->host_ns, total_ns)),
		kl_integer(kl_sum_ns(tenant->host_ns, tenant->collective_kernel_ns)),
		kl_integer(tenant->has_worked ? kl_span_ns(tenant->busy_ns, total_ns) : 0),
		kl_trace_text(digester->trace, tenant->ending));
}

struct relay {
	struct kl_sink sink;
	const struct kl_digester *digester;
	int place;
};

// A finding says whose it is, and its times count from the start of its own trace.
static struct kl_error *relay_row(struct kl_sink *sink, const struct kl_value *row)
{
	const struct relay *relay = (struct relay *)sink;
	const struct kl_digester *digester = relay->digester;
	const struct kl_analysis *analysis = kl_joinable_get(relay->place);
	size_t count = kl_columns_count(analysis->columns);
	struct kl_value own[KL_ANALYSIS_MAX_COLUMNS];
	memcpy(own, row, count * sizeof(*row));
	KL_SCOPED(kl_buffer) struct kl_buffer words = { 0 };
	if (analysis == &kl_analysis_advice && !strcmp(row->bytes, KL_STRAGGLER_RULE))
		return NULL;
	if (analysis == &kl_analysis_advice && digester->tenants.count == 1 &&
	    digester->tenants.items->rank >= 0) {
		kl_buffer_printf(&words, "Rank %jd: %s", (intmax_t)digester->tenants.items->rank,
				 row[1].bytes);
		own[1] = kl_text(kl_buffer_text(&words));
	}
	return words.failed ? kl_error_nomem()
			    : digester->sink->add(digester->sink, KL_DIGEST_TABLE + relay->place,
						  own, count);
}

static struct kl_error *add_tables(const struct kl_digester *digester, unsigned tables)
{
	for (int place = 0; place < KL_JOINABLE_COUNT; place++) {
		struct relay relay = { { relay_row }, digester, place };
		struct kl_error *err = tables >> place & 1
					       ? kl_analysis_run(kl_joinable_get(place),
								 digester->trace, &relay.sink)
					       : NULL;
		if (err && err->code != KL_ERR_LARGE)
			return err;
		if (!err)
			continue;
		kl_error_destroy(err);
		KL_TRY(KL_DIGEST_ADD(
			digester->sink, KL_DIGEST_TABLE + kl_joinable_find(&kl_analysis_health),
			kl_text("ranks"), kl_integer(1), kl_integer(0), kl_text("note"),
			kl_text("the summary leaves out the kernels and the advice of large "
				"traces; see --table kernels,advice")));
	}
	return NULL;
}

struct kl_error *kl_digest_make(struct kl_trace *trace, unsigned tables,
				struct kl_digest_sink *sink)
{
	KL_SCOPED(digester) struct kl_digester digester = { trace, sink };
	// clang-format off
	KL_TRY(kl_trace_each(trace,
		"SELECT " KL_TAG("host") ", " KL_TAG("clock") ", CAST(" KL_TAG("realtime_offset_ns") " AS INTEGER), "
		KL_TAG("start_ns") ", " KL_TAG("end_ns") ", " KL_TAG("command") ", (SELECT max(pid, 0) FROM"
		" (SELECT max(pid) AS pid FROM kl_process))", add_source, &digester));
	KL_TRY(kl_trace_each(trace,
		"SELECT pid, rank, size, host, folded_ns FROM kl_rank UNION ALL SELECT 0,"
		" ifnull(" KL_TAG("rank") ", -1), 0, " KL_TAG("host") ", 0 WHERE NOT EXISTS (SELECT 1 FROM kl_rank)",
		add_tenant, &digester));
	// clang-format on
	KL_TRY(read_host(&digester));
	KL_TRY(kl_digester_read_ops(&digester));
	KL_TRY(kl_trace_each(
		trace, "SELECT pid, start, \"end\", ending FROM kl_process ORDER BY start, id",
		note_process, &digester));
	KL_TRY(kl_digester_read_steps(&digester));
	kl_vec_each (tenant, &digester.tenants)
		KL_TRY(add_rank(&digester, tenant));
	kl_vec_each (tally, &digester.traffic.all)
		KL_TRY(KL_DIGEST_ADD(sink, KL_DIGEST_TRAFFIC, kl_trace_text(trace, tally->key.a),
				     kl_integer(tally->times.count),
				     tally->notes[1] ? kl_integer(tally->notes[0]) : kl_null(),
				     kl_integer(tally->times.total_ns)));
	return add_tables(&digester, tables);
}
