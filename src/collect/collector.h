// Turns a spool into a trace, while the programs that write the spool are running.
#ifndef KL_COLLECT_COLLECTOR_H
#define KL_COLLECT_COLLECTOR_H

#include "spool/directory.h"

// How often to call kl_collector_follow.
#define KL_COLLECTOR_INTERVAL_MS 10

struct kl_collector;

// Fails at once if `output` cannot be written. The spool must outlive the collector.
// `command` ends with NULL.
struct kl_error *kl_collector_open(struct kl_spool *spool, const char *output, char *const *command,
				   struct kl_collector **ret);

// Stands in for a collector that has died. It keeps --delay and --duration, and replays the whole
// spool at the end. `output` must outlive it too.
struct kl_error *kl_collector_take_over(struct kl_spool *spool, const char *output,
					struct kl_collector **ret);

// Starts threads, so no fork may follow in which this process goes on as the child. The first
// kl_collector_follow does it otherwise.
void kl_collector_start_sensors(struct kl_collector *collector);

// Takes in what has been recorded so far. A failure is kept for kl_collector_finish.
void kl_collector_follow(struct kl_collector *collector);

// Waits a moment for processes that are about to end, closes the spool, and puts the trace in
// place.
struct kl_error *kl_collector_finish(struct kl_collector *collector);

// Where the trace is if another run took its name meanwhile; otherwise NULL.
const char *kl_collector_other_name(const struct kl_collector *collector);

void kl_collector_close(struct kl_collector *collector);
KL_DEFINE_CLEANUP(kl_collector_close, struct kl_collector *)

#endif
