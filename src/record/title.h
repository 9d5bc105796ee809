// What the process is called, and the command that started it, both without secrets. They are kept
// in memory, since a title overwrites the command, and a forked child needs both for its own file.
#ifndef KL_RECORD_TITLE_H
#define KL_RECORD_TITLE_H

#include "spool/format.h"

enum {
	KL_THREAD_NAME_BYTES = 24, // The kernel's 16, and room to redact them.
};

// Reads the command, the first time. Needs the lock, and 12 kB of stack.
void kl_title_init(void);

// Fills in a new header's name and command. Needs the lock.
void kl_title_describe(struct kl_process_header *header);

// Brings the header's name up to date, with no system call. Needs the lock.
void kl_title_update(struct kl_process_header *header);

// Tells that the calling thread has named itself with prctl. Keeps errno.
KL_EXPORT void kl_title_note_name(const char *name);

// The kernel's name for a thread may be the start of a title. This needs no lock, and does not read
// the environment, which another thread may be changing.
void kl_title_redact_thread_name(char name[static KL_THREAD_NAME_BYTES]);

#endif
