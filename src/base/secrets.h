// Finds the secrets in a text, by the rules of "Secrets" in docs/recording.md. The text may be a
// command, as words that each end in a NUL.
//
// This runs in recorded programs: it allocates nothing, is async-signal-safe, and takes time in
// proportion to the text. The caller gives a mark for each byte, zeroed; each rule sets some, and
// each run of set marks is then replaced. So secrets may overlap, and rules come in any order.
#ifndef KL_BASE_SECRETS_H
#define KL_BASE_SECRETS_H

#include "base/compiler.h"

#define KL_REDACTED "REDACTED"

struct kl_marked_text {
	const char *text;
	size_t length;
	bool *marks;
};

// Marks what is a secret by its name or its form, and further copies of it.
void kl_secrets_mark(struct kl_marked_text text);

// Marks a known secret. A long start of it counts too, since it may have been cut.
void kl_secrets_mark_value(struct kl_marked_text text, const char *value, size_t length);

// Marks the values of the secret variables in the environment.
void kl_secrets_mark_environment(struct kl_marked_text text);

// Gives the first run of marks at or after *start, and returns its length, which is 0 if none.
size_t kl_secrets_next(struct kl_marked_text text, size_t *start);

// Copies as much of the text as fits, with KL_REDACTED for each run of marks. Returns the length
// of the whole result, as snprintf does, but adds no NUL.
size_t kl_secrets_replace(struct kl_marked_text text, char *out, size_t size_bytes);

// All of the above, for a name or a title. The result ends in a NUL, and in "..." if it is cut, as
// it is after 255 bytes at most. `out` may be the text itself. Returns the length.
size_t kl_secrets_redact_name(const char *name, char *out, size_t size_bytes);

#endif
