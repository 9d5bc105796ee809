// kernlight export: a trace's timeline in the format of another viewer.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/quantity.h"
#include "export/timeline.h"

// Perfetto's page gets about 2 GB of memory, and needs several times a file's size.
#define BROWSER_BYTES 400000000

static struct kl_error *check_destination(const char *input, const char *output,
					  const struct kl_format *format)
{
	bool is_stdout = !strcmp(output, "-");
	if (is_stdout && format->is_binary && isatty(STDOUT_FILENO))
		return kl_error_new(KL_ERR_USAGE,
				    "the %s format is binary; name a file, or redirect the output",
				    format->name);
	struct stat from, to;
	if (!stat(input, &from) && !(is_stdout ? fstat(STDOUT_FILENO, &to) : stat(output, &to)) &&
	    from.st_dev == to.st_dev && from.st_ino == to.st_ino)
		return kl_error_new(KL_ERR_IO,
				    "cannot write %s: it is the input; name another file", output);
	return NULL;
}

static struct kl_error *write_file(struct kl_trace *trace, struct kl_conditions *conditions,
				   const struct kl_format *format, const char *path)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = NULL;
	KL_TRY(kl_output_open(path, &output));
	KL_TRY(kl_timeline_write(trace, conditions, format, kl_output_fd(output), path));
	off_t size_bytes = lseek(kl_output_fd(output), 0, SEEK_END);
	if (size_bytes > BROWSER_BYTES)
		fprintf(stderr,
			"kernlight: the export has %jd MB, which may be too large for a browser; "
			"choose a part with --start, --end, --pid or --source\n",
			(intmax_t)size_bytes / 1000000);
	return kl_output_commit(output, false);
}

static struct kl_error *export_trace(const struct kl_arguments *arguments,
				     int *exit_status KL_UNUSED)
{
	const char *input = arguments->operands.items[0];
	const char *output = kl_arguments_value(arguments, "output", NULL);
	if (!output)
		return kl_error_new(KL_ERR_USAGE, "no output is named; add -o trace.pftrace");
	const struct kl_format *format;
	KL_TRY(kl_format_find(kl_arguments_value(arguments, "format", NULL), output, &format));
	KL_TRY(check_destination(input, output, format));
	struct kl_selection selection = { -1, -1, kl_arguments_value(arguments, "pid", NULL),
					  kl_arguments_value(arguments, "source", NULL) };
	KL_TRY(kl_quantity_duration(arguments, "start", false, &selection.start_ns));
	KL_TRY(kl_quantity_duration(arguments, "end", false, &selection.end_ns));

	// Reaching the file size limit is then an error with a message.
	signal(SIGXFSZ, SIG_IGN);
	KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
	KL_TRY(kl_trace_open(input, &trace));
	KL_SCOPED(kl_conditions) struct kl_conditions conditions = { 0 };
	KL_TRY(kl_conditions_init(trace, &selection, &conditions));
	if (!strcmp(output, "-"))
		return kl_timeline_write(trace, &conditions, format, STDOUT_FILENO,
					 "to standard output");
	return write_file(trace, &conditions, format, output);
}

static const struct kl_option options[] = {
	{ "output", 'o', "OUT", "The file to write, or - for standard output" },
	{ "format", 'f', "FORMAT",
	  "perfetto  the default for .pftrace and .perfetto-trace\n"
	  "chrome    the default for .json" },
	{ "start", 0, "TIME", "Leave out what ends before TIME into the recording" },
	{ "end", 0, "TIME", "Leave out what begins after it" },
	{ "pid", 0, "PIDS", "Only these processes, with their GPU work" },
	{ "source", 0, "SOURCES", "Only these of python, regions, runtime, gpu, counters" },
	{ 0 },
};

const struct kl_command kl_command_export = {
	.name = "export",
	.summary = "Convert a trace for Perfetto or Chrome's viewer",
	.usage = "FILE -o OUT [options]",
	.description =
		"Writes the timeline: threads, GPU queues, counters, and an arrow from each\n"
		"launch to its work on the device. Open the result at https://ui.perfetto.dev.",
	.examples = "  kernlight export trace.rpd -o trace.pftrace\n"
		    "  kernlight export trace.rpd -o part.json --start 30s --end 31s --source "
		    "regions,gpu\n"
		    "  kernlight export trace.rpd -o - --format chrome | gzip > trace.json.gz\n",
	.options = { options },
	.min_operands = 1,
	.max_operands = 1,
	.run = export_trace,
};
