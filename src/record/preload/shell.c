// Stands in front of system and popen. The C library starts their shell by itself, with the
// environment as it is, and changing that under other threads is not safe. So that shell is told to
// become a second one, which has our variables and runs the command.
#include <dlfcn.h>
#include <errno.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "record/access.h"
#include "record/preload/exec.h"
#include "record/session.h"
#include "spool/environment.h"

enum {
	MAX_ARGUMENT_PAGES = 32 // The kernel's limit on one argument.
};

static void add_quoted(struct kl_buffer *out, const char *text)
{
	kl_buffer_add_text(out, "'");
	for (; *text; text++) {
		if (*text == '\'')
			kl_buffer_add_text(out, "'\\''");
		else
			kl_buffer_add_byte(out, *text);
	}
	kl_buffer_add_text(out, "' ");
}

// Our variables are the strings that kl_environment_build has written into its memory.
static bool add_variables(struct kl_buffer *out)
{
	size_t size_bytes = kl_environment_bytes(&kl_paths, environ);
	KL_SCOPED(free) char *memory = malloc(size_bytes);
	if (!memory)
		return false;
	kl_buffer_add_text(out, "export ");
	for (char **each = kl_environment_build(&kl_paths, environ, true, memory); *each; each++)
		if ((uintptr_t)*each - (uintptr_t)memory < size_bytes)
			add_quoted(out, *each);
	return true;
}

// Returns the command to run in place of `command`, which may be kept in `out`.
static const char *wrap(const char *function, const char *command, struct kl_buffer *out)
{
	int saved_errno = errno;
	if (command && kl_session_is_open() && !kl_environment_joins_another(&kl_paths, environ) &&
	    kl_exec_can_join(_PATH_BSHELL, false)) {
		bool has_variables = add_variables(out);
		kl_buffer_add_text(out, "&& exec " _PATH_BSHELL " -c -- ");
		add_quoted(out, command);
		kl_buffer_add_text(out, "sh");
		if (has_variables && !out->failed &&
		    out->count < MAX_ARGUMENT_PAGES * (size_t)getpagesize())
			command = kl_buffer_text(out);
		else
			kl_session_note(KL_SOURCE_PROCESSES, KL_STATUS_UNTRACED, function,
					" ran a command untraced: there was no room for "
					"kernlight's variables");
	}
	errno = saved_errno;
	return command;
}

KL_EXPORT int system(const char *command)
{
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	__auto_type next = (__typeof__(system) *)dlsym(RTLD_NEXT, "system");
	return next(wrap("system()", command, &text));
}

KL_EXPORT FILE *popen(const char *command, const char *modes)
{
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	__auto_type next = (__typeof__(popen) *)dlsym(RTLD_NEXT, "popen");
	return next(wrap("popen()", command, &text), modes);
}
