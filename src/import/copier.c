#include "import/copier.h"

#include "import/sources.h"

// Each column has a role:
//   i  an integer      v  any value    t  text         +  an integer, which makes the table a sum
//   s  a string id     u  a ustring id g  a gpuId      or a letter of `references`
// The key is n for a new one, or a reference.
static const struct rule {
	enum kl_table table;
	char key;
	const char *roles;
	bool is_unified; // Though nothing is added up.
} rules[] = {
	// A table comes after those that it refers to.
	{ KL_TABLE_DEVICE, 'n', "itt+t" },
	{ KL_TABLE_PROCESS, 'n', "iiiittt" },
	{ KL_TABLE_THREAD, 'n', "iit" },
	{ KL_TABLE_API, 'n', "iiiisssu" },
	{ KL_TABLE_OP, 'n', "giiiiss" },
	{ KL_TABLE_API_OPS, 'o', "ao" },
	{ KL_TABLE_KERNELAPI, 'a', "tiiiiiiiis" },
	{ KL_TABLE_COPYAPI, 'a', "tviiittggii" },
	{ KL_TABLE_MONITOR, 'n', "tgtiit" },
	{ KL_TABLE_OP_COUNTER, 'n', "vos" },
	{ KL_TABLE_STACKFRAME, 'n', "ais" },
	{ KL_TABLE_SYMBOL, 'n', "tssi++++" },
	{ KL_TABLE_PATH, 'n', "piy+++++" },
	{ KL_TABLE_LAUNCH, 'a', "py" },
	{ KL_TABLE_SHAPE, 'o', "iiiiiiiii" },
	{ KL_TABLE_MEMORY, 'n', "igiiip" },
	{ KL_TABLE_STALL, 'n', "iiii" },
	{ KL_TABLE_ARGUMENTS, 'a', "t" },
	{ KL_TABLE_TRACK, 'a', "i" },
	{ KL_TABLE_UNFINISHED, 'a', "t" },
	{ KL_TABLE_COUNTER, 'n', "iiisv" },
	{ KL_TABLE_FUNCTION, 'n', "tsssi", true },
	{ KL_TABLE_STACK, 'n', "kfsii+++++" },
	{ KL_TABLE_SAMPLE, 'n', "iiikiii" },
	{ KL_TABLE_CALL_STACK, 'a', "k" },
	{ KL_TABLE_USAGE, 'n', "iiiiiiiiivv" },
	{ KL_TABLE_EVENT, 'n', "ttt", true },
	{ KL_TABLE_REGION_EVENT, 'n', "ye+" },
	{ KL_TABLE_HEALTH, 'n', "t++tt" },
};

static const enum kl_table references[128] = {
	['a'] = KL_TABLE_API,	['o'] = KL_TABLE_OP,	   ['y'] = KL_TABLE_SYMBOL,
	['p'] = KL_TABLE_PATH,	['f'] = KL_TABLE_FUNCTION, ['k'] = KL_TABLE_STACK,
	['e'] = KL_TABLE_EVENT,
};

enum {
	API_NAME = 4,
	API_DOMAIN = 6,
	API_ARGS = 7,
	DEVICE_ERROR = 3,
};

struct task {
	struct kl_copier *copier;
	const struct rule *rule;
};

static bool is_summed(const struct rule *rule)
{
	return rule->is_unified || strchr(rule->roles, '+');
}

static uint32_t check(struct kl_copier *copier, uint32_t result)
{
	if (!result)
		kl_writer_fail(copier->writer, kl_error_nomem());
	return result;
}

uint32_t kl_copier_text(struct kl_copier *copier, const char *text)
{
	return check(copier, kl_strings_intern(&copier->texts, text, strlen(text)));
}

uint32_t kl_copier_sum(struct kl_copier *copier, enum kl_table table, const int64_t *row)
{
	const struct rule *rule = rules;
	while (rule->table != table)
		rule++;
	return check(copier, kl_sums_add(&copier->sums[table], rule->roles, row));
}

int64_t kl_copier_id(const struct kl_copier *copier, enum kl_table table, int64_t old_id)
{
	const struct kl_id_run *runs = copier->runs[table].items;
	size_t low = 0, high = copier->runs[table].count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (runs[middle].old_first <= old_id)
			low = middle + 1;
		else
			high = middle;
	}
	int64_t offset = low ? kl_span_ns(runs[low - 1].old_first, old_id) : 0;
	return low && offset < runs[low - 1].count ? runs[low - 1].new_first + offset : 0;
}

static void remember(struct kl_copier *copier, enum kl_table table, int64_t old_id, int64_t new_id)
{
	__auto_type runs = &copier->runs[table];
	if (runs->count) {
		struct kl_id_run *last = &kl_vec_last(runs);
		if (kl_span_ns(last->old_first, old_id) == last->count &&
		    new_id == last->new_first + last->count) {
			last->count++;
			return;
		}
	}
	check(copier, kl_vec_push(runs, (struct kl_id_run){ old_id, new_id, 1 }));
}

static uint32_t copy_string(struct kl_copier *copier, char role, int64_t id)
{
	struct kl_map *known = role == 's' ? &copier->strings : &copier->ustrings;
	uint32_t text = (role == 's' ? kl_trace_string : kl_trace_ustring)(copier->trace, id);
	uint32_t copy = (uint32_t)kl_map_get(known, text);
	if (copy)
		return copy;
	struct kl_value value = kl_trace_text(copier->trace, text);
	copy = (role == 's' ? kl_writer_string : kl_writer_ustring)(copier->writer, value.bytes,
								    value.length);
	check(copier, kl_map_set(known, text, copy));
	return copy;
}

static int64_t copy_integer(struct kl_copier *copier, char role, int64_t value)
{
	if (role == 's' || role == 'u')
		return copy_string(copier, role, value);
	uint64_t device = role == 'g' ? kl_map_get(&copier->devices, (uint64_t)value) : 0;
	if (device)
		return (int64_t)device - 1;
	return references[(int)role] ? kl_copier_id(copier, references[(int)role], value) : value;
}

// Two recordings may give one number to different devices, or different numbers to one.
static void copy_device(struct kl_copier *copier, int64_t *row)
{
	const struct kl_sums *devices = &copier->sums[KL_TABLE_DEVICE];
	int64_t old_id = row[0], highest = old_id, no_address = kl_copier_text(copier, "");
	bool is_taken = false, is_known = false;
	for (size_t id = 1; id <= devices->keys.all.count && !is_known; id++) {
		const int64_t *known = kl_sums_row(devices, id);
		is_known = known[1] == row[1] && known[2] == row[2] && known[4] == row[4] &&
			   (row[4] != no_address || known[0] == old_id);
		is_taken |= known[0] == old_id;
		highest = KL_MAX(highest, known[0]);
		if (is_known) {
			row[0] = known[0];
			row[DEVICE_ERROR] = kl_span_ns(known[DEVICE_ERROR], row[DEVICE_ERROR]);
		}
	}
	if (is_taken && !is_known)
		row[0] = kl_sum_ns(highest, 1);
	check(copier, kl_map_set(&copier->devices, (uint64_t)old_id, (uint64_t)row[0] + 1));
}

static int64_t copy_call(struct kl_copier *copier, const int64_t *row)
{
	struct kl_api_names names = { (uint32_t)row[API_NAME], (uint32_t)row[API_DOMAIN],
				      (uint32_t)row[API_ARGS] };
	if (names.domain_id == KL_EMPTY_STRING) {
		const char *domain =
			kl_sources_domain(kl_writer_text(copier->writer, names.name_id));
		names.domain_id = kl_writer_string(copier->writer, domain, strlen(domain));
	}
	return kl_writer_api(copier->writer, row[0], row[1], row[2], KL_MAX(row[2], row[3]),
			     &names);
}

// A row that is about a call or an op which the file lacks is left out.
static struct kl_error *copy_row(void *state, const struct kl_cursor *cursor)
{
	struct kl_copier *copier = ((struct task *)state)->copier;
	const struct rule *rule = ((struct task *)state)->rule;
	int64_t row[KL_SUMS_MAX_COLUMNS] = { 0 }, old_id = kl_cursor_integer(cursor, 0);
	int64_t id = rule->key == 'n' ? 0 : copy_integer(copier, rule->key, old_id);
	bool is_whole = rule->key == 'n' || id > kl_writer_last_key(copier->writer, rule->table);
	struct kl_value values[KL_SUMS_MAX_COLUMNS];
	int count = 0;
	for (char role; (role = rule->roles[count]); count++) {
		if (role == 'v') {
			values[count] = kl_cursor_value(cursor, count + 1);
			if (values[count].type == KL_TYPE_BLOB)
				values[count].type = KL_TYPE_TEXT;
		} else if (role == 't') {
			values[count] = kl_text(kl_cursor_text(cursor, count + 1));
			row[count] =
				is_summed(rule) ? kl_copier_text(copier, values[count].bytes) : 0;
		} else {
			row[count] =
				copy_integer(copier, role, kl_cursor_integer(cursor, count + 1));
			values[count] = kl_integer(row[count]);
			is_whole &= row[count] || (role != 'a' && role != 'o');
		}
	}
	if (!is_whole)
		return NULL;
	if (rule->table == KL_TABLE_DEVICE)
		copy_device(copier, row);
	if (is_summed(rule))
		id = kl_copier_sum(copier, rule->table, row);
	else if (rule->table == KL_TABLE_API)
		id = copy_call(copier, row);
	else
		id = kl_writer_row(copier->writer, rule->table, id, values, (size_t)count);
	if (is_summed(rule) || rule->table == KL_TABLE_API || rule->table == KL_TABLE_OP)
		remember(copier, rule->table, old_id, id);
	return NULL;
}

static void forget_input(struct kl_copier *copier)
{
	for (size_t table = 0; table < KL_TABLE_COUNT; table++)
		kl_vec_deinit(&copier->runs[table]);
	kl_map_deinit(&copier->strings);
	kl_map_deinit(&copier->ustrings);
	kl_map_deinit(&copier->devices);
}

struct kl_error *kl_copier_add(struct kl_copier *copier, struct kl_trace *trace)
{
	forget_input(copier);
	copier->trace = trace;
	for (const struct rule *rule = rules; rule < rules + KL_COUNT(rules); rule++) {
		KL_SCOPED(kl_buffer) struct kl_buffer sql = { 0 };
		KL_TRY(kl_sources_select(trace, rule->table, &sql));
		if (sql.count)
			KL_TRY(kl_trace_each(trace, kl_buffer_text(&sql), copy_row,
					     &(struct task){ copier, rule }));
	}
	return NULL;
}

void kl_copier_finish(struct kl_copier *copier)
{
	for (const struct rule *rule = rules; rule < rules + KL_COUNT(rules); rule++) {
		const struct kl_sums *sums = &copier->sums[rule->table];
		for (size_t id = 1; id <= sums->keys.all.count && !kl_writer_failed(copier->writer);
		     id++) {
			const int64_t *row = kl_sums_row(sums, id);
			struct kl_value values[KL_SUMS_MAX_COLUMNS];
			for (size_t i = 0; i < sums->width; i++)
				values[i] = rule->roles[i] == 't'
						    ? kl_text(kl_strings_get(&copier->texts,
									     (size_t)row[i])
								      ->text)
						    : kl_integer(row[i]);
			kl_writer_row(copier->writer, rule->table, (int64_t)id, values,
				      sums->width);
		}
	}
}

void kl_copier_deinit(struct kl_copier *copier)
{
	forget_input(copier);
	for (size_t table = 0; table < KL_TABLE_COUNT; table++)
		kl_sums_deinit(&copier->sums[table]);
	kl_strings_deinit(&copier->texts);
	kl_writer_close(kl_take(copier->writer));
}
