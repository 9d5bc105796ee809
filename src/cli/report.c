// kernlight report: the summary, or one table in full.
#include "analyze/analysis.h"
#include "cli/choice.h"
#include "cli/notes.h"
#include "cli/printer.h"
#include "cli/summary.h"

// Puts the name of its trace in front of each row.
struct labeller {
	struct kl_sink sink;
	struct kl_sink *next;
	size_t width;
	struct kl_value row[1 + KL_ANALYSIS_MAX_COLUMNS];
};

static struct kl_error *add_labelled(struct kl_sink *sink, const struct kl_value *row)
{
	struct labeller *labeller = (struct labeller *)sink;
	memcpy(labeller->row + 1, row, labeller->width * sizeof(*row));
	return labeller->next->add(labeller->next, labeller->row);
}

static struct kl_error *add_trace(const char *path, const struct kl_choice *choice,
				  const struct kl_analysis *analysis, struct kl_sink *sink)
{
	KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
	KL_TRY(kl_import_open(path, analysis->reads_any_rpd ? KL_NEEDS_ROWS : KL_NEEDS_TOTALS,
			      choice, &trace));
	if (trace->is_converted)
		KL_TRY(kl_notes_print_losses(trace));
	KL_TRY(kl_analysis_run(analysis, trace, sink));
	bool has_input = false;
	KL_TRY(kl_analysis_has_input(analysis, trace, &has_input));
	if (!has_input)
		kl_print_error(kl_error_new(KL_ERR_FORMAT,
					    "%s has no %s; record with `kernlight run %s`", path,
					    analysis->need->noun, analysis->need->option));
	return NULL;
}

static struct kl_error *print_joined(char *const *paths, const struct kl_choice *choice,
				     const struct kl_analysis *analysis, struct kl_printer *printer)
{
	struct kl_column columns[1 + KL_COUNT(analysis->columns)] = { { "trace", KL_UNIT_PATH } };
	memcpy(columns + 1, analysis->columns, sizeof(analysis->columns));
	char layout[256];
	snprintf(layout, sizeof(layout), "trace %s", analysis->layout);
	KL_TRY(kl_printer_start(printer, columns, layout));

	struct labeller labeller = {
		.sink.add = add_labelled,
		.next = &printer->sink,
		.width = kl_columns_count(analysis->columns),
	};
	for (; *paths; paths++) {
		labeller.row[0] = kl_text(*paths);
		KL_TRY(add_trace(*paths, choice, analysis, &labeller.sink));
	}
	return kl_printer_finish(printer);
}

static struct kl_error *print_summaries(const struct kl_arguments *arguments,
					const struct kl_choice *choice)
{
	if (strcmp(kl_arguments_value(arguments, "format", "text"), "text") != 0 ||
	    kl_arguments_has(arguments, "limit"))
		return kl_error_new(KL_ERR_USAGE, "--format and --limit apply to one table; "
						  "add --table NAME, such as --table functions");
	for (char **path = arguments->operands.items; *path; path++) {
		KL_TRY(kl_summary_print(*path, choice, stdout));
		if (path[1])
			putchar('\n');
	}
	return NULL;
}

static struct kl_error *report(const struct kl_arguments *arguments, int *exit_status KL_UNUSED)
{
	KL_SCOPED(kl_printer) struct kl_printer printer = { 0 };
	KL_TRY(kl_printer_init(&printer, arguments));
	struct kl_choice choice;
	KL_TRY(kl_choice_read(arguments, &choice));
	const char *table = kl_arguments_value(arguments, "table", NULL);
	if (!table)
		return print_summaries(arguments, &choice);

	const struct kl_analysis *analysis;
	KL_TRY(kl_analysis_find(table, &analysis));
	if (arguments->operands.count > 1)
		return print_joined(arguments->operands.items, &choice, analysis, &printer);
	KL_TRY(kl_printer_start(&printer, analysis->columns, analysis->layout));
	KL_TRY(add_trace(arguments->operands.items[0], &choice, analysis, &printer.sink));
	return kl_printer_finish(&printer);
}

static const struct kl_option options[] = {
	{ "table", 't', "NAME",
	  "functions  traced functions, by self time\n"
	  "calltree   call paths, depth first\n"
	  "regions    named regions, with their GPU time\n"
	  "calls      calls into the GPU runtime\n"
	  "kernels    kernels, by total time\n"
	  "copies     copies and fills, with bandwidth\n"
	  "gpu        busy and idle time of each device\n"
	  "launches   GPU time by the path that launched it\n"
	  "memory     peak device memory, and what allocated it\n"
	  "samples    sampled functions, by self time\n"
	  "topdown    sampled stacks, from callers to callees\n"
	  "bottomup   sampled self time, back to its callers\n"
	  "lines      sampled source lines, by self time\n"
	  "sites      the lines that launched each kernel\n"
	  "events     perf events of each region\n"
	  "health     what is missing or doubtful, and why" },
	{ 0 },
};

const struct kl_command kl_command_report = {
	.name = "report",
	.summary = "Show where the time went",
	.usage = "FILE... [--table NAME] [--format FORMAT]",
	.description = "Prints a summary that fits one screen, or one table in full. With several\n"
		       "files, a table gets a first column that names each row's trace.",
	.examples = "  kernlight report trace.rpd\n"
		    "  kernlight report trace.rpd --table functions --limit 30\n"
		    "  kernlight report a.rpd b.rpd --table kernels --format csv > kernels.csv\n",
	.options = { options, kl_printer_options, kl_choice_options },
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = report,
};
