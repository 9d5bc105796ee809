// The steps of each rank. They are chosen from the totals, so that only their own rows are read.
#include "analyze/digester.h"
#include "analyze/labels.h"
#include "analyze/roles.h"
#include "store/schema.h"

enum {
	MIN_STEPS = 3
};

// Each is its kind, its name, its file and its count of calls.
// clang-format off
static const char named_steps[] =
	"SELECT kind, name, file, calls FROM symbol ORDER BY total_ns DESC, name";
// The repeated paths that lead to communication or to a launch, the longest first.
static const char repeated_steps[] =
	"SELECT kind, name, file, calls FROM path WHERE id IN (WITH RECURSIVE above(id) AS"
	" (SELECT parent_id FROM path WHERE gpu_ns > 0 OR kind = '" KL_DOMAIN_MPI "' OR name = 'backward'"
	" OR (file GLOB '*distributed_c10d.py' AND name GLOB '*reduce*')"
	" UNION SELECT parent_id FROM kl_path JOIN above USING (id)) SELECT id FROM above)"
	" AND calls > folded_calls ORDER BY total_ns DESC, depth";
static const char collective_steps[] =
	"SELECT kind, name, file, calls FROM symbol WHERE name GLOB 'MPI_All*' OR name = 'MPI_Barrier'"
	" ORDER BY calls DESC, name";
// clang-format on

static struct kl_error *consider_named(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	const char *name = kl_cursor_text(row, 1), *wanted = digester->trace->tuning->step;
	if (!digester->step &&
	    (wanted ? kl_name_matches(wanted, name)
		    : !strncmp(name, KL_PROFILER_STEP, strlen(KL_PROFILER_STEP))))
		digester->step =
			kl_trace_keep(digester->trace, kl_text_n(name, kl_label_measure(name)));
	return NULL;
}

static struct kl_error *consider_repeated(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	const char *kind = kl_cursor_text(row, 0);
	if (digester->step ||
	    kl_cursor_integer(row, 3) < MIN_STEPS * (int64_t)digester->tenants.count ||
	    !(digester->steps_are_between || !strcmp(kind, "region") ||
	      kl_file_is_users(kl_cursor_text(row, 2))))
		return NULL;
	digester->step = kl_trace_intern(digester->trace, row, 1);
	return NULL;
}

// They are taken from one thread of each rank. One within another is no step.
static struct kl_error *add_step(void *state, const struct kl_cursor *row)
{
	struct kl_digester *digester = state;
	struct kl_tenant *tenant = kl_digester_find(digester, kl_cursor_integer(row, 0));
	int64_t tid = kl_cursor_integer(row, 1), start_ns = kl_cursor_integer(row, 2),
		end_ns = kl_cursor_integer(row, 3);
	if (!tenant ||
	    (tenant->step_tid && (tenant->step_tid != tid || start_ns < tenant->last_step_ns)))
		return NULL;
	bool is_first = !tenant->step_tid;
	start_ns = digester->steps_are_between ? tenant->last_step_ns : start_ns;
	tenant->step_tid = tid;
	tenant->last_step_ns = end_ns;
	return is_first && digester->steps_are_between
		       ? NULL
		       : KL_DIGEST_ADD(digester->sink, KL_DIGEST_STEP, kl_integer(tenant->rank),
				       kl_integer(start_ns), kl_integer(end_ns));
}

struct lister {
	struct kl_digester *digester;
	struct kl_buffer ids;
};

static void lister_cleanup(struct lister *lister)
{
	kl_buffer_cleanup(&lister->ids);
}

static struct kl_error *list_id(void *state, const struct kl_cursor *row)
{
	struct lister *lister = state;
	struct kl_value step = kl_trace_text(lister->digester->trace, lister->digester->step);
	const char *text = kl_cursor_text(row, 1);
	if (!strncmp(text, step.bytes, step.length) && kl_label_measure(text) == step.length)
		kl_buffer_printf(&lister->ids, ",%jd", (intmax_t)kl_cursor_integer(row, 0));
	return NULL;
}

struct kl_error *kl_digester_read_steps(struct kl_digester *digester)
{
	struct kl_trace *trace = digester->trace;
	KL_TRY(kl_trace_each(trace, named_steps, consider_named, digester));
	if (!digester->step && !trace->tuning->step)
		KL_TRY(kl_trace_each(trace, repeated_steps, consider_repeated, digester));
	digester->steps_are_between = !digester->step && !trace->tuning->step;
	if (digester->steps_are_between)
		KL_TRY(kl_trace_each(trace, collective_steps, consider_repeated, digester));
	if (!digester->step)
		return NULL;
	KL_SCOPED(lister) struct lister names = { digester }, labels = { digester };
	KL_TRY(kl_trace_each(trace, "SELECT id, string FROM rocpd_string", list_id, &names));
	KL_TRY(kl_trace_each(trace, "SELECT id, string FROM rocpd_ustring", list_id, &labels));
	KL_SCOPED(kl_buffer) struct kl_buffer sql = { 0 };
	kl_buffer_printf(
		&sql,
		"SELECT pid, tid, start, \"end\" FROM rocpd_api WHERE apiName_id IN (0%s) OR "
		"(args_id IN (0%s) AND"
		" apiName_id IN (SELECT id FROM rocpd_string WHERE string = '" KL_DOMAIN_MARKER
		"')) ORDER BY start, id DESC",
		kl_buffer_text(&names.ids), kl_buffer_text(&labels.ids));
	KL_TRY(kl_error_unless(!sql.failed && !names.ids.failed && !labels.ids.failed));
	return kl_trace_each(trace, kl_buffer_text(&sql), add_step, digester);
}
