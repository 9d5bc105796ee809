// What `run` and `collect` share: the options of a recording, its spool, and its collector.
#ifndef KL_CLI_RECORDING_H
#define KL_CLI_RECORDING_H

#include "cli/command.h"
#include "collect/collector.h"

extern const struct kl_option kl_recording_options[];

struct kl_recording {
	const char *output;
	struct kl_spool *spool;
	struct kl_collector *collector;
	bool keeps_spool;
};

// The caller deinitialises *ret, after a failure too.
struct kl_error *kl_recording_init(const struct kl_arguments *arguments, struct kl_recording *ret);

// Writes the trace. If that fails, the spool is kept.
struct kl_error *kl_recording_finish(struct kl_recording *recording);

// If another run took the output's name, makes `output` the real one, and returns a message.
struct kl_error *kl_recording_explain_name(struct kl_recording *recording);

// Removes the spool, and lets go of its lock.
void kl_recording_cleanup(struct kl_recording *recording);

// Points a standard descriptor at /dev/null, so that a pipe's other end does not wait for us.
void kl_release_descriptor(int fd);

#endif
