// The page, as one HTML file that holds all of web/.
#ifndef KL_VIEW_PAGE_H
#define KL_VIEW_PAGE_H

#include "analyze/analysis.h"
#include "view/viewer.h"

enum {
	KL_TOKEN_LENGTH = 32
};

// Fills it with random hexadecimal digits, and a NUL.
struct kl_error *kl_token_make(char token[static KL_TOKEN_LENGTH + 1]);

// The page that asks a server.
struct kl_error *kl_page_add(struct kl_buffer *out);

// The page with its answers in it: the overview, the flame graphs and the tables. With a count of
// 0 it has every table.
struct kl_error *kl_page_add_report(struct kl_buffer *out, struct kl_viewer *viewer,
				    const struct kl_analysis *const *tables, size_t count);

#endif
