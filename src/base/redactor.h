// Redacts text of any length, with a memory of secrets: those of the environment, and those that it
// is told. It is for one thread, and uses malloc, which base/secrets.h does not.
#ifndef KL_BASE_REDACTOR_H
#define KL_BASE_REDACTOR_H

#include "base/buffer.h"
#include "base/secrets.h"

// A zeroed one knows no secrets yet. A lack of memory sets `failed` in the buffer that is appended
// to, and adds nothing to it.
struct kl_redactor {
	struct kl_buffer secrets; // Each is ended by a NUL.
	size_t secret_count;
	uint64_t environment_hash;
	struct kl_buffer marks;
};

// Learns the values of secret variables. That is cheap while the environment stays the same.
void kl_redactor_learn_environment(struct kl_redactor *redactor);

// Learns the secrets in a command, given as words that each end in a NUL.
void kl_redactor_learn_command(struct kl_redactor *redactor, const char *words, size_t length);

// Learns a value, unless it is too plain to look for, or very many are known.
void kl_redactor_learn(struct kl_redactor *redactor, const char *value, size_t length);

// The text with its secrets marked, valid until the next call. Its length is 0 without memory.
struct kl_marked_text kl_redactor_mark(struct kl_redactor *redactor, const char *text,
				       size_t length);

// Appends the text with each run of marks replaced.
void kl_marked_text_add(struct kl_buffer *out, struct kl_marked_text text);

// Both of those. The text must not lie in `out`.
void kl_redactor_add(struct kl_redactor *redactor, struct kl_buffer *out, const char *text,
		     size_t length);

// Replaces an allocated text, which may be NULL, if it holds a secret. False without memory.
bool kl_redactor_replace(struct kl_redactor *redactor, char **text);

void kl_redactor_cleanup(struct kl_redactor *redactor);

#endif
