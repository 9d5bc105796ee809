// Finds the command, runs it, and turns its outcome into an exit status.
#include "cli/command.h"

static const struct kl_command *const commands[] = {
	&kl_command_run,    &kl_command_report,	  &kl_command_view,	&kl_command_diff,
	&kl_command_power,  &kl_command_counters, &kl_command_roofline, &kl_command_query,
	&kl_command_export, &kl_command_import,	  &kl_command_merge,	&kl_command_trim,
	&kl_command_ctl,    &kl_command_recover,  &kl_command_doctor,	&kl_command_probe,
	&kl_command_config, &kl_command_collect,  &kl_command_digest,	NULL,
};

static void print_help(FILE *out)
{
	fputs("kernlight records Python calls, regions and GPU work into one SQLite file.\n\n"
	      "Usage: kernlight COMMAND [options]\n\nCommands:\n",
	      out);
	for (const struct kl_command *const *command = commands; *command; command++)
		if ((*command)->summary)
			fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  kernlight run python train.py                  record, then show a summary\n"
	      "  kernlight report trace.rpd --table kernels     one table in full\n"
	      "  kernlight view trace.rpd                       look at it in a browser\n"
	      "  kernlight diff before.rpd after.rpd            did the change help?\n"
	      "  kernlight export trace.rpd -o trace.pftrace    open in ui.perfetto.dev\n"
	      "\n`kernlight COMMAND --help` describes a command, and `kernlight --version`\n"
	      "prints the version.\n",
	      out);
}

static struct kl_error *dispatch(char **words, int *exit_status)
{
	if (!*words) {
		print_help(stderr);
		*exit_status = 2;
		return NULL;
	}
	if (!strcmp(*words, "help") && words[1])
		return dispatch((char *[]){ words[1], "--help", NULL }, exit_status);
	if (!strcmp(*words, "--help") || !strcmp(*words, "-h") || !strcmp(*words, "help")) {
		print_help(stdout);
		return NULL;
	}
	if (!strcmp(*words, "--version")) {
		puts("kernlight " KL_VERSION);
		return NULL;
	}
	for (const struct kl_command *const *command = commands; *command; command++)
		if (!strcmp(*words, (*command)->name))
			return kl_command_execute(*command, words + 1, exit_status);
	return kl_error_new(KL_ERR_USAGE, "unknown %s %s; see `kernlight --help`",
			    **words == '-' ? "option" : "command", *words);
}

int main(int argc, char **argv)
{
	int exit_status = 0;
	struct kl_error *err = dispatch(argv + (argc > 0), &exit_status);
	return kl_command_conclude(err, exit_status);
}
