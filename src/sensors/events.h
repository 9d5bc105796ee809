// The perf events that --events can name.
#ifndef KL_SENSORS_EVENTS_H
#define KL_SENSORS_EVENTS_H

#include "base/error.h"
#include "spool/control.h"

// Takes names between commas.
struct kl_error *kl_events_add(const char *list, struct kl_settings *settings);

// The names that it knows, from index 0; NULL past the last.
const char *kl_events_name(size_t index);

// Tries them as each thread will, and marks which are available.
void kl_events_probe(struct kl_settings *settings);

// Why a perf event failed to open with this errno.
const char *kl_events_explain(int failure);

#endif
