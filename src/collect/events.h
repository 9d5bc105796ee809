#ifndef KL_COLLECT_EVENTS_H
#define KL_COLLECT_EVENTS_H

#include "collect/draft.h"

// Writes the perf events of --events, and their sums for each region.
void kl_events_write_totals(struct kl_draft *draft, const struct kl_settings *settings);

#endif
