// The kinds of file that kernlight writes, and how each is known by its content.
#ifndef KL_BASE_FILE_KIND_H
#define KL_BASE_FILE_KIND_H

#include <stdbool.h>

struct kl_file_kind {
	const char *noun; // With its article.
	// A regular expression for the file's first 4 KiB, in which DEL stands for each
	// control character but tab, CR and LF, and ? for each byte that is not ASCII.
	const char *pattern;
	// For text that can have any shape: plain text with this suffix is taken for it. Or NULL.
	const char *suffix;
	// A further test of a file that matches, or NULL.
	bool (*confirm)(const char *path);
	// It cannot be made again, so it is kept as FILE.old when it is replaced.
	bool is_trace;
};

extern const struct kl_file_kind kl_kind_plain_text, kl_kind_report, kl_kind_query_text,
	kl_kind_table_csv, kl_kind_query_csv, kl_kind_table_json, kl_kind_workbook, kl_kind_page,
	kl_kind_svg, kl_kind_perfetto, kl_kind_chrome, kl_kind_speedscope, kl_kind_folded,
	kl_kind_parquet, kl_kind_readings, kl_kind_ceilings;

// Whether a regular file is empty, or of this kind. One that cannot be read is neither. One
// that is named as source code is of no kind but a trace.
bool kl_file_is_of_kind(const char *path, const struct kl_file_kind *kind);

#endif
