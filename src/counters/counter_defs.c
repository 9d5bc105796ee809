// rocprofv3 takes its definitions from one file alone. So ours is a copy of the installed one, with
// the pass's own counters added in the same schema.
#include <libgen.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "counters/backend.h"

#define FILE_NAME "counter_defs.yaml"
#define EMPTY "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n"

struct writer {
	const char *installed, *architecture;
	int indent; // Of the list's items, from ROCm 7 on. Before that there is a map, and this is
		    // -1.
	struct kl_buffer added;
};

static struct kl_error *read_installed(const struct kl_collection *collection,
				       struct kl_buffer *ret)
{
	KL_SCOPED(free) char *program = realpath(collection->program, NULL);
	KL_SCOPED(kl_paths) struct kl_paths places = { 0 };
	if (getenv("ROCPROFILER_METRICS_PATH"))
		KL_TRY(kl_paths_add(&places, "%s/" FILE_NAME, getenv("ROCPROFILER_METRICS_PATH")));
	KL_TRY(kl_paths_add(&places, "%s/../share/rocprofiler-sdk/" FILE_NAME, dirname(program)));
	KL_TRY(kl_paths_add(&places, "%s/share/rocprofiler-sdk/" FILE_NAME,
			    getenv("ROCM_PATH") ?: "/opt/rocm"));
	kl_vec_each (path, &places)
		if (!access(*path, F_OK))
			return kl_file_read(*path, 1 << 26, ret);
	kl_log(collection->log, KL_LOG_WARNING,
	       "ROCm's " FILE_NAME
	       " was not found, so rocprofv3 may not know the plain counters; set "
	       "ROCM_PATH");
	kl_buffer_add_text(ret, EMPTY);
	return NULL;
}

static void define(struct writer *writer, const char *name, const char *expression)
{
	char key[160];
	snprintf(key, sizeof(key), writer->indent < 0 ? "\n%s:" : "name: %s\n", name);
	if (strstr(writer->installed, key))
		return;
	if (writer->indent < 0)
		kl_buffer_printf(&writer->added,
				 "\"%s\": {architectures: {%s: {expression: \"%s\"}}, description: "
				 "\"For kernlight\"}\n",
				 name, writer->architecture, expression);
	else
		kl_buffer_printf(
			&writer->added,
			"%*s- {name: \"%s\", description: \"For kernlight\", properties: [], "
			"definitions: [{architectures: [%s], expression: \"%s\"}]}\n",
			writer->indent, "", name, writer->architecture, expression);
}

static void define_all(struct writer *writer, const struct kl_collection *collection,
		       const struct kl_pass *pass)
{
	char name[128], expression[256];
	if (pass->has_level) {
		snprintf(name, sizeof(name), "%s" KL_ACCUMULATED, pass->name);
		snprintf(expression, sizeof(expression), "accumulate(%s, HIGH_RES)", pass->name);
		define(writer, name, expression);
	}
	kl_vec_each (each, &pass->counters.all) {
		const char *counter = (*each)->text, *bracket = strchr(counter, '[');
		if (!bracket)
			continue;
		size_t channel = strtoul(bracket + 1, NULL, 10);
		snprintf(expression, sizeof(expression),
			 "select(%.*s,[DIMENSION_XCC=[%zu], DIMENSION_INSTANCE=[%zu]])",
			 (int)(bracket - counter), counter, channel / collection->channels_per_die,
			 channel % collection->channels_per_die);
		define(writer, counter, expression);
	}
}

struct kl_error *kl_counter_defs_write(const struct kl_collection *collection,
				       const struct kl_attempt *attempt)
{
	KL_SCOPED(kl_buffer) struct kl_buffer installed = { 0 };
	KL_SCOPED(kl_buffer) struct kl_buffer whole = { 0 };
	KL_TRY(read_installed(collection, &installed));
	kl_buffer_add_byte(&installed, '\n');
	struct writer writer = { kl_buffer_text(&installed), collection->catalog.architecture, -1 };
	// Other keys may follow the list, so ours go at its start.
	const char *list = strstr(writer.installed, " counters:\n"),
		   *place = strchr(writer.installed, 0);
	if (list) {
		place = list + strlen(" counters:\n");
		const char *item = strstr(place - 1, "- name:"), *line = item;
		while (line && line[-1] == ' ')
			line--;
		writer.indent = item ? (int)(item - line) : 2;
	}
	define_all(&writer, collection, attempt->pass);
	kl_buffer_printf(&whole, "%.*s%s%s", (int)(place - writer.installed), writer.installed,
			 kl_buffer_text(&writer.added), place);
	whole.failed |= installed.failed || writer.added.failed;
	kl_buffer_cleanup(&writer.added);
	KL_SCOPED(free) char *path = kl_path_join(attempt->directory, FILE_NAME);
	return path ? kl_file_replace(path, &whole) : kl_error_nomem();
}
