// Keeps a program that goes on making up names, as for generated code or for a region of each
// request, from growing the recorder without limit. Past a bound, names that differ only in their
// numbers become one, such as "request *". Counts and times stay exact under the merged name.
#ifndef KL_RECORD_MERGING_H
#define KL_RECORD_MERGING_H

#include "record/names.h"

// The slow path of kl_name_intern_or_merge.
KL_EXPORT uint32_t kl_name_add_or_merge(enum kl_name_kind kind, const struct kl_name_text *text,
					bool *ret_is_merged);

// As kl_name_intern, but the id may be that of a merged name, which is then noted in the trace.
// `ret_is_merged` may be NULL. Async-signal-safe.
static inline uint32_t kl_name_intern_or_merge(enum kl_name_kind kind,
					       const struct kl_name_text *text, bool *ret_is_merged)
{
	if (ret_is_merged)
		*ret_is_merged = false;
	uint32_t name = kl_name_find(kind, text);
	return kl_likely(name) ? name : kl_name_add_or_merge(kind, text, ret_is_merged);
}

static inline uint32_t kl_name_of_or_merge(enum kl_name_kind kind, const char *text, size_t length,
					   bool *ret_is_merged)
{
	return kl_name_intern_or_merge(kind, &(struct kl_name_text){ text, "", length },
				       ret_is_merged);
}

// Whether a file of Python code is named as generated code usually is, such as "<string>".
static inline bool kl_is_generated_file(const char *file, size_t length)
{
	static const char frozen[] = "<frozen ";
	return length && file[0] == '<' &&
	       (length < strlen(frozen) || memcmp(file, frozen, strlen(frozen)) != 0);
}

// Whether the label is one of PyTorch's for an operator. Merging takes only its serial numbers.
bool kl_is_operator_label(const char *text, size_t length);

// For each new call path that has a serial name on it.
void kl_merging_count_path(void);

#endif
