#include "cli/files.h"

#include "base/file.h"
#include "base/output.h"
#include "counters/facts.h"
#include "counters/workload.h"
#include "import/gather.h"

#define WORKLOAD_FILES                                                                             \
	"*/pmc_*.csv *_LEVEL*.csv */" KL_TIMES_PASS ".csv */" KL_SYSINFO_FILE                      \
	" */" KL_CEILINGS_FILE " */" KL_PLAN_FILE
#define METRICS_FILES "*.metrics"

const struct kl_option kl_overwrite_options[] = {
	{ "overwrite", 0, NULL,
	  "Delete FILE.old when FILE takes its place. By\ndefault it gets a number", true },
	{ 0 },
};

struct kl_error *kl_files_add_input(const char *path, const char *spared)
{
	unsigned roles = KL_INPUT_PROTECTED | KL_INPUT_SOURCE;
	KL_TRY(kl_output_add_input(path, roles));
	if (!kl_is_directory(path))
		return NULL;
	const char *patterns =
		kl_is_workload(path) ? WORKLOAD_FILES : KL_JOB_FILES " " METRICS_FILES;
	KL_SCOPED(kl_paths) struct kl_paths files = { 0 };
	KL_TRY(kl_paths_find(&files, path, "*"));
	// An earlier report may be kept in the folder.
	kl_vec_each (file, &files)
		if (kl_patterns_match(patterns, *file) &&
		    !kl_file_is_of_kind(*file, &kl_kind_table_json) &&
		    !(spared && kl_is_same_file(*file, spared)))
			KL_TRY(kl_output_add_input(*file, roles));
	return NULL;
}

struct kl_error *kl_files_declare(const struct kl_command *command,
				  const struct kl_arguments *arguments)
{
	if (kl_arguments_has(arguments, "overwrite"))
		kl_output_allow_overwrite();
	kl_vec_each (given, &arguments->options)
		if (given->option->is_input)
			KL_TRY(kl_files_add_input(given->value, NULL));
	if (!command->declares_inputs && !command->stops_at_operand)
		kl_vec_each (operand, &arguments->operands)
			KL_TRY(kl_files_add_input(*operand, NULL));
	return NULL;
}
