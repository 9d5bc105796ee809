// Linux has no call that sets a title: a program writes it over its first argument. So that text is
// looked at whenever the recorder is on a slow path anyway, and after prctl(PR_SET_NAME), which
// setproctitle calls last.
#include "record/title.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/secrets.h"
#include "base/thread.h"
#include "record/lock.h"
#include "record/process.h"
#include "record/session.h"

enum {
	COMMAND_BYTES = sizeof(((struct kl_process_header *)NULL)->command) - 1,
	// What follows a cut can show that a secret begins before it, as a URL's @ does.
	LOOKAHEAD_BYTES = 2048,
	THREAD_NAME_BYTES = 15,
};

static struct {
	const char *argument; // The first.
	uint64_t seen_hash;   // Of that, when it was last looked at.
	uint64_t line_hash;   // Of the original arguments with spaces between them.
	char original[128];   // The start of the first argument as it was.
	char name[256];
	bool is_set; // The name is the title in the first argument.
	uint32_t command_bytes;
	char command[COMMAND_BYTES];
} title;

static uint64_t hash_of(const char *text, size_t length)
{
	return kl_hash_bytes(text, strnlen(text, KL_MIN(length, COMMAND_BYTES)), 0);
}

static void set_name(const char *name)
{
	size_t length = kl_secrets_redact_name(name, title.name, sizeof(title.name));
	while (length && title.name[length - 1] == ' ')
		title.name[--length] = 0;
}

static void keep_command(struct kl_marked_text text)
{
	size_t whole = text.length;
	text.length = KL_MIN(whole, COMMAND_BYTES);
	size_t length = kl_secrets_replace(text, title.command, COMMAND_BYTES);
	// The collector supplies the last NUL.
	if (length > COMMAND_BYTES || whole - (whole && !text.text[whole - 1]) > text.length) {
		length = KL_MIN(length + strlen("..."), COMMAND_BYTES);
		memset(title.command + length - strlen("..."), '.', strlen("..."));
	}
	title.command_bytes = (uint32_t)KL_MIN(length, COMMAND_BYTES);
}

static size_t read_arguments(char *out, size_t size_bytes)
{
	int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	ssize_t result = read(fd, out, size_bytes);
	close(fd);
	size_t length = (size_t)KL_MAX(result, 0);
	// A program that loads this library by itself may have a title by now, padded with NULs.
	while (!kl_session_is_preloaded() && length > 1 && !out[length - 1] && !out[length - 2])
		length--;
	return length;
}

void kl_title_init(void)
{
	if (title.argument)
		return;
	title.argument = program_invocation_name ?: "";
	title.seen_hash = hash_of(title.argument, SIZE_MAX);
	memcpy(title.original, title.argument, strnlen(title.argument, sizeof(title.original) - 1));

	char words[COMMAND_BYTES + LOOKAHEAD_BYTES];
	bool marks[sizeof(words)];
	size_t length = read_arguments(words, sizeof(words));
	struct kl_marked_text text = { words, length, memset(marks, false, length) };
	kl_secrets_mark(text);
	kl_secrets_mark_environment(text);
	keep_command(text);

	// A title has moved the end of the directory, where the C library's short name points.
	const char *name = basename(title.argument);
	if (name != program_invocation_short_name)
		name = title.argument;
	size_t name_bytes = strnlen(name, sizeof(title.name));
	// Most names are plain, and so need no second pass over the environment.
	if (name_bytes < sizeof(title.name) && length &&
	    !memchr(marks, true, strnlen(words, length)))
		memcpy(title.name, name, name_bytes);
	else
		set_name(name);

	for (size_t i = 0; i + 1 < length; i++)
		words[i] = (char)(words[i] ?: ' ');
	title.line_hash = hash_of(words, length);
}

// Returns whether the name has changed.
static bool look(void)
{
	uint64_t hash = hash_of(title.argument, SIZE_MAX);
	if (hash == title.seen_hash)
		return false;
	title.seen_hash = hash;
	// dirname shortens the argument in place, and getproctitle joins all the arguments.
	bool was_set = title.is_set;
	title.is_set = !kl_starts_with(title.original, title.argument) && hash != title.line_hash;
	if (!title.is_set && !was_set)
		return false;
	set_name(title.is_set ? title.argument : basename(title.original));
	return true;
}

static void write_name(struct kl_process_header *header)
{
	size_t length = strlen(title.name), room = sizeof(header->name) - 1;
	strncpy(header->name, title.name, room);
	if (length > room)
		memset(header->name + room - strlen("..."), '.', strlen("..."));
	size_t start = title.command_bytes + 1;
	if (start + length < sizeof(header->command))
		stpcpy(header->command + start, length > room ? title.name : "");
	else if (start < sizeof(header->command))
		header->command[start] = 0;
}

void kl_title_describe(struct kl_process_header *header)
{
	memcpy(header->command, title.command, title.command_bytes);
	header->command_bytes = title.command_bytes;
	look();
	write_name(header);
}

void kl_title_update(struct kl_process_header *header)
{
	if (look())
		write_name(header);
}

void kl_title_note_name(const char *name)
{
	// The child of a vfork shares the parent's lock and header.
	pid_t pid = title.argument && kl_session_is_open() ? getpid() : 0;
	if (!pid || (kl_process->pid && kl_process->pid != pid))
		return;
	KL_LOCKED();
	look();
	// The caller's text need not end within the bytes that the kernel reads.
	char own[THREAD_NAME_BYTES + 1] = { 0 };
	memcpy(own, name, strnlen(name, THREAD_NAME_BYTES));
	// The main thread's name is that of the process, unless it is only the start of the title.
	if (kl_thread_id() == pid && !kl_starts_with(title.argument, own) &&
	    !kl_starts_with(title.name, own)) {
		title.is_set = false;
		set_name(own);
	}
	if (kl_process->header)
		write_name(kl_process->header);
}

void kl_title_redact_thread_name(char name[static KL_THREAD_NAME_BYTES])
{
	char own[THREAD_NAME_BYTES];
	bool marks[THREAD_NAME_BYTES] = { 0 };
	size_t length = strnlen(name, sizeof(own));
	struct kl_marked_text text = { memcpy(own, name, length), length, marks };
	if (length && title.argument && !strncmp(title.argument, own, length))
		for (size_t i = 0; title.is_set && i < length; i++)
			marks[i] = own[i] != title.name[i] || (i && marks[i - 1]);
	kl_secrets_mark(text);
	length = kl_secrets_replace(text, name, KL_THREAD_NAME_BYTES - 1);
	name[KL_MIN(length, KL_THREAD_NAME_BYTES - 1)] = 0;
}
