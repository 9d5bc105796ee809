// kernlight export: a trace's timeline in the format of another viewer.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "export/timeline.h"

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

static struct kl_error *write_file(struct kl_trace *trace, const struct kl_format *format,
				   const char *path)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = NULL;
	KL_TRY(kl_output_open(path, &output));
	KL_TRY(kl_timeline_write(trace, format, kl_output_fd(output), path));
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

	// Reaching the file size limit is then an error with a message.
	signal(SIGXFSZ, SIG_IGN);
	KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
	KL_TRY(kl_trace_open(input, &trace));
	if (!strcmp(output, "-"))
		return kl_timeline_write(trace, format, STDOUT_FILENO, "to standard output");
	return write_file(trace, format, output);
}

static const struct kl_option options[] = {
	{ "output", 'o', "OUT", "The file to write, or - for standard output" },
	{ "format", 'f', "FORMAT",
	  "perfetto  the default for .pftrace and .perfetto-trace\n"
	  "chrome    the default for .json" },
	{ 0 },
};

const struct kl_command kl_command_export = {
	.name = "export",
	.summary = "Convert a trace for Perfetto or Chrome's viewer",
	.usage = "FILE -o OUT [--format FORMAT]",
	.description =
		"Writes the timeline: threads, GPU queues, counters, and an arrow from each\n"
		"launch to its work on the device. Open the result at https://ui.perfetto.dev.",
	.examples = "  kernlight export trace.rpd -o trace.pftrace\n"
		    "  kernlight export trace.rpd -o trace.json\n"
		    "  kernlight export trace.rpd -o - --format chrome | gzip > trace.json.gz\n",
	.options = { options },
	.min_operands = 1,
	.max_operands = 1,
	.run = export_trace,
};
