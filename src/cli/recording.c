#include "cli/recording.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "cli/install.h"

const struct kl_option kl_recording_options[] = {
	{ "output", 'o', "FILE",
	  "The trace (default: trace.rpd); an existing\nFILE becomes FILE.old", true },
	{ "all-calls", 0, NULL,
	  "Keep every call on the timeline. By default, after\n2 million, short ones go only into "
	  "the totals",
	  true },
	{ "python", 0, "MODE",
	  "Which Python calls to record: all (the default),\nscoped (within kernlight.profile) or "
	  "off",
	  true },
	{ "no-python", 0, NULL, "The same as --python off" },
	{ "include", 0, "PATTERNS", "Record only the Python functions that match", true },
	{ "exclude", 0, "PATTERNS", "Leave out those that match, but not what they call", true },
	{ "include-module", 0, "PATTERNS", "Record only these modules and packages", true },
	{ "exclude-module", 0, "PATTERNS", "Leave out these modules and packages", true },
	{ "max-depth", 0, "N", "Leave out Python calls more than N deep", true },
	{ "c-calls", 0, NULL, "Also record calls from Python into C", true },
	{ "args", 0, NULL, "Also record the arguments of Python calls", true },
	{ "torch-ops", 0, NULL, "Also record PyTorch's operators, with their shapes", true },
	{ 0 },
};

static const struct {
	const char *option;
	enum kl_filter_kind kind;
} filter_options[] = {
	{ "include", KL_FILTER_INCLUDE },
	{ "exclude", KL_FILTER_EXCLUDE },
	{ "include-module", KL_FILTER_INCLUDE_MODULE },
	{ "exclude-module", KL_FILTER_EXCLUDE_MODULE },
};

static struct kl_error *add_filters(enum kl_filter_kind kind, const char *list,
				    struct kl_settings *settings, size_t *used)
{
	while (*(list += strspn(list, ", "))) {
		size_t length = strcspn(list, ",");
		while (list[length - 1] == ' ')
			length--;
		if (*used + length + 3 > sizeof(settings->filters))
			return kl_error_new(
				KL_ERR_USAGE,
				"the patterns are longer than %zu bytes in all; use * to "
				"cover several names with one",
				sizeof(settings->filters));
		settings->filters[*used] = (char)kind;
		memcpy(settings->filters + *used + 1, list, length);
		*used += length + 2;
		list += length;
	}
	return NULL;
}

static struct kl_error *read_filters(const struct kl_arguments *arguments, struct kl_settings *ret)
{
	size_t used = 0;
	kl_vec_each (given, &arguments->options)
		for (size_t i = 0; i < KL_COUNT(filter_options); i++)
			if (!strcmp(given->option->name, filter_options[i].option))
				KL_TRY(add_filters(filter_options[i].kind, given->value, ret,
						   &used));
	return NULL;
}

static struct kl_error *read_settings(const struct kl_arguments *arguments, struct kl_settings *ret)
{
	static const char *const modes[] = {
		[KL_PYTHON_ALL] = "all", [KL_PYTHON_SCOPED] = "scoped", [KL_PYTHON_OFF] = "off"
	};
	const char *mode = kl_arguments_has(arguments, "no-python")
				   ? "off"
				   : kl_arguments_value(arguments, "python", "all");
	while (strcmp(mode, modes[ret->python_mode]) != 0)
		if (++ret->python_mode == KL_COUNT(modes))
			return kl_error_new(KL_ERR_USAGE,
					    "--python is '%s'; give all, scoped or off", mode);

	const char *depth = kl_arguments_value(arguments, "max-depth", NULL);
	char *end = NULL;
	long long number = depth ? strtoll(depth, &end, 10) : 0;
	if (depth && (*end || number < 1))
		return kl_error_new(KL_ERR_USAGE, "--max-depth is '%s'; give a number of 1 or more",
				    depth);
	ret->max_depth = (uint32_t)KL_MIN(number, KL_MAX_NODES);
	ret->all_calls = kl_arguments_has(arguments, "all-calls");
	ret->c_calls = kl_arguments_has(arguments, "c-calls");
	ret->arguments = kl_arguments_has(arguments, "args");
	ret->torch_ops = kl_arguments_has(arguments, "torch-ops");
	return read_filters(arguments, ret);
}

// Or one of our files would take its number, and get what is meant for it. Programs still find it
// closed.
static void fill_closed_descriptors(void)
{
	int fd;
	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

struct kl_error *kl_recording_init(const struct kl_arguments *arguments, struct kl_recording *ret)
{
	struct kl_settings settings = { 0 };
	struct kl_install install;
	KL_TRY(read_settings(arguments, &settings));
	KL_TRY(kl_install_find(&install));
	fill_closed_descriptors();
	ret->output = kl_arguments_value(arguments, "output", "trace.rpd");
	KL_TRY(kl_spool_create(&settings, install.package, &ret->spool));
	return kl_collector_open(ret->spool, ret->output, &ret->collector);
}

struct kl_error *kl_recording_finish(struct kl_recording *recording, char *const *command,
				     const char *outcome)
{
	struct kl_error *err = kl_collector_finish(recording->collector, command, outcome);
	if (!err)
		return NULL;
	recording->keeps_spool = true;
	return kl_error_wrap(err, "the events are kept in %s", recording->spool->path);
}

void kl_recording_cleanup(struct kl_recording *recording)
{
	kl_collector_close(kl_take(recording->collector));
	if (recording->spool && !recording->keeps_spool)
		kl_spool_remove(recording->spool);
	kl_spool_close(kl_take(recording->spool));
}

void kl_release_descriptor(int fd)
{
	KL_SCOPED(close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null >= 0)
		dup2(null, fd);
}
