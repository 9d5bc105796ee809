// The file named "control" in a spool directory, which all processes of a recording map. It holds
// the settings, and takes the reports that must get through when a process can write nothing else.
#ifndef KL_SPOOL_CONTROL_H
#define KL_SPOOL_CONTROL_H

#include "spool/format.h"

#define KL_CONTROL_MAGIC (UINT64_C(0x6c7274636c6b00) | (uint64_t)KL_SPOOL_VERSION << 56)
#define KL_CONTROL_FILE "control"
#define KL_SPOOL_VARIABLE "KERNLIGHT_SPOOL"

enum kl_source {
	KL_SOURCE_PYTHON,
	KL_SOURCE_REGIONS,
	KL_SOURCE_MARKS,
	KL_SOURCE_COUNTERS,
	KL_SOURCE_OPENCL,
	KL_SOURCE_GPU,
	KL_SOURCE_PROCESSES,
	KL_SOURCE_CLOCK,
	KL_SOURCE_COUNT,
	KL_SOURCE_NONE = KL_SOURCE_COUNT, // For the end of a call, which is no event of its own.
};

enum kl_status {
	KL_STATUS_OK,
	KL_STATUS_NOTE,
	KL_STATUS_INCOMPLETE,
	KL_STATUS_UNTRACED,
	KL_STATUS_COUNT,
};

enum kl_python_mode {
	KL_PYTHON_ALL,
	KL_PYTHON_SCOPED, // Only within kernlight.profile.
	KL_PYTHON_OFF,
};

// A filter is one of these letters and a pattern, ended by a NUL. An empty one ends the list.
enum kl_filter_kind {
	KL_FILTER_INCLUDE = 'f',
	KL_FILTER_EXCLUDE = 'F',
	KL_FILTER_INCLUDE_MODULE = 'm',
	KL_FILTER_EXCLUDE_MODULE = 'M',
};

enum {
	KL_PATH_BYTES = 1024,
	KL_MAX_NOTES = 63,
};

struct kl_settings {
	uint32_t use_counter, all_calls, python_mode, c_calls, arguments, torch_ops;
	uint32_t max_depth; // 0 for none.
	char filters[8192];
};

struct kl_note {
	_Atomic uint64_t hash;
	_Atomic uint32_t count; // The text is complete once this is not 0.
	uint16_t source, status;
	char text[304];
};

struct kl_control {
	uint64_t magic;
	uint64_t ticks_per_ms;
	struct kl_settings settings;
	char spool[KL_PATH_BYTES];
	char package[KL_PATH_BYTES]; // Where the libraries to load into programs are.

	_Atomic uint32_t is_closed;    // Nothing more is to be recorded.
	_Atomic uint32_t has_profiled; // Some process has entered kernlight.profile.
	_Atomic uint32_t process_count;
	_Atomic uint32_t lost_notes;
	_Atomic uint64_t dropped[KL_SOURCE_COUNT + 1];
	struct kl_note notes[KL_MAX_NOTES];

	// A detached collector holds a flock on this file, and sets these before it lets go.
	_Atomic uint32_t has_result;
	char failure[1020];
};
_Static_assert(sizeof(struct kl_control) == 31560, "layout");

// Adds a line to the trace's health table. Equal lines are counted. Async-signal-safe.
void kl_control_note(struct kl_control *control, enum kl_source source, enum kl_status status,
		     const char *subject, const char *text);

#endif
