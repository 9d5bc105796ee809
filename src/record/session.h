// The process's part in a recording: joining one, pausing, and leaving.
//
// What is marked KL_EXPORT in the recorder's headers is for kernlight's other libraries alone.
#ifndef KL_RECORD_SESSION_H
#define KL_RECORD_SESSION_H

#include <kernlight/kernlight.h>

#include "base/clock.h"
#include "spool/control.h"

// Always readable, once the library has started. Outside a recording it is all zero.
KL_EXPORT extern struct kl_control *kl_control;

// What the Python module lends to the other sources.
struct kl_session_hooks {
	uint64_t (*current_task)(void);
	void (*started)(void); // Called on kl_start, on any thread.
};
KL_EXPORT extern struct kl_session_hooks kl_session_hooks;

static inline bool kl_session_is_open(void)
{
	return kl_control && kl_control->magic && !kl_control->is_closed;
}

static inline bool kl_session_is_recording(void)
{
	return __atomic_load_n(&kl_recording, __ATOMIC_RELAXED);
}

static inline uint64_t kl_session_ticks(void)
{
	return kl_ticks(kl_control->settings.use_counter);
}

static inline void kl_session_drop(enum kl_source source)
{
	if (source != KL_SOURCE_NONE)
		atomic_fetch_add_explicit(&kl_control->dropped[source], 1, memory_order_relaxed);
}

KL_EXPORT void kl_session_note(enum kl_source source, enum kl_status status, const char *subject,
			       const char *text);

// Whether kl_stop has been called in this process or an ancestor, so that ends may lack beginnings.
bool kl_session_was_interrupted(void);

// Leaves the current recording, and joins that in the directory. False if it is gone or closed.
KL_EXPORT bool kl_session_attach(const char *spool);

// Leaves a recording that has a detached collector, ends it, and waits for the trace. Returns
// false with a message in `failure`.
KL_EXPORT bool kl_session_finish(char *failure, size_t failure_bytes);

// Tells the collector how this process image is about to end. Async-signal-safe, and safe after
// vfork, where it does nothing.
KL_EXPORT void kl_session_set_ending(enum kl_ending ending);

KL_EXPORT void kl_session_report_python(void);

#endif
