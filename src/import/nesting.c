#include "import/nesting.h"

#include "analyze/ops.h"
#include "import/sources.h"

// Of two rows with the same times, the later one is the outer one.
#define CALLS(domain)                                                                              \
	"SELECT pid, tid, start, \"end\", a.id, apiName_id, " domain                               \
	", args_id, gpu_ns FROM rocpd_api a"                                                       \
	" LEFT JOIN (SELECT api_id, sum(max(\"end\" - start, 0)) AS gpu_ns FROM rocpd_api_ops"     \
	" CROSS JOIN rocpd_op o ON o.id = op_id WHERE opType_id NOT IN (SELECT "                   \
	"id " KL_BARRIER_TYPES ")"                                                                 \
	" GROUP BY api_id) ON api_id = a.id ORDER BY 1, 2, 3, 4 DESC, 5 DESC"

enum column {
	PID,
	TID,
	START,
	END,
	ID,
	NAME,
	DOMAIN,
	ARGS,
	GPU_NS
};

enum kind {
	RUNTIME,
	REGION,
	FUNCTION,
	KIND_COUNT
};

struct open_call {
	enum kind kind;
	int64_t symbol, path, end_ns, duration_ns;
	int64_t key[4];		    // The first columns of its symbol.
	size_t nearest[KIND_COUNT]; // The depth plus 1 of the innermost of each kind, itself
				    // included.
	int64_t children_ns,
		peers_ns; // Of the calls directly in it, and of the nearest of its kind.
	int64_t gpu_ns;
};

struct launch {
	int64_t api_id, path, region;
};

struct nesting {
	struct kl_copier *copier;
	int64_t pid, tid;
	KL_VEC(struct open_call) open;
	struct kl_map open_counts; // By symbol.
	KL_VEC(struct launch) launches;
};

static void nesting_cleanup(struct nesting *nesting)
{
	kl_vec_deinit(&nesting->open);
	kl_vec_deinit(&nesting->launches);
	kl_map_deinit(&nesting->open_counts);
}

static void close_call(struct nesting *nesting)
{
	struct open_call call = nesting->open.items[--nesting->open.count];
	struct open_call *parent = nesting->open.count ? &kl_vec_last(&nesting->open) : NULL;
	uint64_t outer_count = kl_map_get(&nesting->open_counts, (uint64_t)call.symbol) - 1;
	kl_map_set(&nesting->open_counts, (uint64_t)call.symbol, outer_count);
	int64_t self_ns = kl_span_ns(call.children_ns, call.duration_ns);
	kl_copier_sum(nesting->copier, KL_TABLE_PATH,
		      (int64_t[]){ parent ? parent->path : 0, (int64_t)nesting->open.count,
				   call.symbol, 1, 0, call.duration_ns, self_ns, call.gpu_ns });
	kl_copier_sum(nesting->copier, KL_TABLE_SYMBOL,
		      (int64_t[]){ call.key[0], call.key[1], call.key[2], call.key[3], 1,
				   outer_count ? 0 : call.duration_ns,
				   call.kind == RUNTIME
					   ? self_ns
					   : kl_span_ns(call.peers_ns, call.duration_ns),
				   outer_count ? 0 : call.gpu_ns });
	if (!parent)
		return;
	parent->children_ns = kl_sum_ns(parent->children_ns, call.duration_ns);
	parent->gpu_ns = kl_sum_ns(parent->gpu_ns, call.gpu_ns);
	if (parent->nearest[call.kind]) {
		struct open_call *peer = &nesting->open.items[parent->nearest[call.kind] - 1];
		peer->peers_ns = kl_sum_ns(peer->peers_ns, call.duration_ns);
	}
}

// PyTorch adds numbers to the name of an operator, which differ in each call.
static size_t measure_label(const char *label)
{
	const char *sequence = strstr(label, ", seq = "), *op = strstr(label, ", op_id = ");
	const char *end = sequence ? sequence : op;
	return end ? (size_t)(end - label) : strlen(label);
}

// Returns false for a mark.
static bool identify(struct kl_copier *copier, const struct kl_cursor *row, struct open_call *ret)
{
	struct kl_trace *trace = copier->trace;
	struct kl_value name =
		kl_trace_text(trace, kl_trace_string(trace, kl_cursor_integer(row, NAME)));
	const char *domain =
		kl_trace_text(trace, kl_trace_string(trace, kl_cursor_integer(row, DOMAIN))).bytes;
	struct kl_value file = kl_text("");
	if (!*domain)
		domain = kl_sources_domain(name.bytes);
	if (!strcmp(name.bytes, KL_DOMAIN_MARKER)) {
		name = kl_trace_text(trace, kl_trace_ustring(trace, kl_cursor_integer(row, ARGS)));
		name.length = measure_label(name.bytes);
		ret->kind = REGION;
		domain = "region";
	} else if (!strcmp(domain, KL_DOMAIN_PYTHON)) {
		file = kl_trace_text(trace, kl_trace_ustring(trace, kl_cursor_integer(row, ARGS)));
		const char *colon = strrchr(file.bytes, ':');
		file.length = colon ? (size_t)(colon - file.bytes) : file.length;
		ret->key[3] = colon ? strtoll(colon + 1, NULL, 10) : 0;
		ret->kind = FUNCTION;
	}
	if (ret->kind == REGION && !ret->duration_ns)
		return false;
	ret->key[0] = kl_copier_text(copier, domain);
	ret->key[1] = kl_writer_string(copier->writer, name.bytes, name.length);
	ret->key[2] = kl_writer_string(copier->writer, file.bytes, file.length);
	return true;
}

static struct kl_error *open_call(void *state, const struct kl_cursor *row)
{
	struct nesting *nesting = state;
	struct kl_copier *copier = nesting->copier;
	int64_t start_ns = kl_cursor_integer(row, START);
	struct open_call call = { .end_ns = KL_MAX(kl_cursor_integer(row, END), start_ns),
				  .gpu_ns = kl_cursor_integer(row, GPU_NS) };
	call.duration_ns = kl_span_ns(start_ns, call.end_ns);
	if (!identify(copier, row, &call))
		return NULL;
	bool is_new_thread = nesting->pid != kl_cursor_integer(row, PID) ||
			     nesting->tid != kl_cursor_integer(row, TID);
	nesting->pid = kl_cursor_integer(row, PID);
	nesting->tid = kl_cursor_integer(row, TID);
	while (nesting->open.count &&
	       (is_new_thread || kl_vec_last(&nesting->open).end_ns < call.end_ns ||
		kl_vec_last(&nesting->open).end_ns <= start_ns))
		close_call(nesting);

	size_t depth = nesting->open.count;
	const struct open_call *parent =
		depth ? &kl_vec_last(&nesting->open) : &(struct open_call){ 0 };
	call.symbol = kl_copier_sum(copier, KL_TABLE_SYMBOL,
				    (int64_t[KL_SUMS_MAX_COLUMNS]){ call.key[0], call.key[1],
								    call.key[2], call.key[3] });
	call.path = kl_copier_sum(
		copier, KL_TABLE_PATH,
		(int64_t[KL_SUMS_MAX_COLUMNS]){ parent->path, (int64_t)depth, call.symbol });
	memcpy(call.nearest, parent->nearest, sizeof(call.nearest));
	call.nearest[call.kind] = depth + 1;
	uint64_t count = kl_map_get(&nesting->open_counts, (uint64_t)call.symbol);
	if (!kl_vec_push(&nesting->open, call) ||
	    !kl_map_set(&nesting->open_counts, (uint64_t)call.symbol, count + 1))
		return kl_error_nomem();
	if (kl_cursor_value(row, GPU_NS).type == KL_TYPE_NULL)
		return NULL;
	struct launch launch = {
		kl_copier_id(copier, KL_TABLE_API, kl_cursor_integer(row, ID)), call.path,
		call.nearest[REGION] ? nesting->open.items[call.nearest[REGION] - 1].symbol : 0
	};
	return kl_vec_push(&nesting->launches, launch) ? NULL : kl_error_nomem();
}

static int by_call(const void *first, const void *second)
{
	const struct launch *a = first, *b = second;
	return (a->api_id > b->api_id) - (a->api_id < b->api_id);
}

static struct kl_error *add_health(void *state, const struct kl_cursor *row)
{
	struct kl_copier *copier = state;
	kl_copier_sum(
		copier, KL_TABLE_HEALTH,
		(int64_t[]){
			kl_copier_text(copier, "rpd"), kl_cursor_integer(row, 0), 0,
			kl_copier_text(copier, "ok"),
			kl_copier_text(
				copier,
				"another tool recorded these, and does not say what it lost") });
	return NULL;
}

struct kl_error *kl_nesting_add(struct kl_copier *copier)
{
	KL_SCOPED(nesting) struct nesting nesting = { copier };
	KL_TRY(kl_trace_each(copier->trace,
			     copier->trace->has_domains ? CALLS("domain_id") : CALLS("NULL"),
			     open_call, &nesting));
	while (nesting.open.count)
		close_call(&nesting);
	if (nesting.launches.count)
		qsort(nesting.launches.items, nesting.launches.count, sizeof(struct launch),
		      by_call);
	kl_vec_each (launch, &nesting.launches)
		if (launch->api_id > kl_writer_last_key(copier->writer, KL_TABLE_LAUNCH))
			KL_WRITE_INTEGERS(copier->writer, KL_TABLE_LAUNCH, launch->api_id,
					  launch->path, launch->region);
	return kl_trace_each(
		copier->trace,
		"SELECT (SELECT count(*) FROM rocpd_api) + (SELECT count(*) FROM rocpd_op)",
		add_health, copier);
}
