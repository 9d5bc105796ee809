#include "tools.h"

#include <stdarg.h>

void kl_flags_add(struct kl_flags *flags, const char *format, ...)
{
	char *word;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&word, format, arguments);
	va_end(arguments);
	if (length >= 0 && kl_vec_push(&flags->words, word))
		return;
	free(length < 0 ? NULL : word);
	flags->failed = true;
}

void kl_flags_cleanup(struct kl_flags *flags)
{
	kl_vec_each (word, &flags->words)
		free(*word);
	kl_vec_deinit(&flags->words);
}

struct kl_error *kl_flags_record(struct kl_flags *flags, char *const *command,
				 struct kl_sequel *sequel, int *exit_status)
{
	// Both tools keep every event, and record Python calls only where the program asks.
	kl_flags_add(flags, "--all-calls");
	kl_flags_add(flags, "--python=scoped");
	if (exit_status)
		kl_flags_add(flags, "--quiet");
	kl_flags_add(flags, "--");
	for (; *command; command++)
		kl_flags_add(flags, "%s", *command);
	if (flags->failed || !kl_vec_push(&flags->words, NULL))
		return kl_error_nomem();

	struct kl_arguments arguments = { 0 };
	struct kl_error *err =
		kl_arguments_parse(exit_status ? &kl_command_run : &kl_command_collect,
				   flags->words.items, &arguments);
	if (!err)
		err = exit_status ? kl_run(&arguments, sequel, exit_status)
				  : kl_collect(&arguments, sequel);
	kl_arguments_deinit(&arguments);
	return err;
}
