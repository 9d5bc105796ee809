// Makes one trace of kernlight's format from RPD files of any version and tool.
#ifndef KL_IMPORT_IMPORT_H
#define KL_IMPORT_IMPORT_H

#include "analyze/trace.h"

// Joins the inputs, whose times and process ids stay as they are. `output` may be one of them; a
// file that is there becomes OUTPUT.old.
struct kl_error *kl_import(const char *const *inputs, size_t count, const char *output);

// As kl_trace_open. Another tool's file is first converted, in the temporary directory, if it has
// version 1 or the reader `needs_totals`.
struct kl_error *kl_import_open(const char *path, bool needs_totals, struct kl_trace **ret);

#endif
