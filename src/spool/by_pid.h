// Finds the spool of a running process.
#ifndef KL_SPOOL_BY_PID_H
#define KL_SPOOL_BY_PID_H

#include <sys/types.h>

#include "spool/directory.h"

// Opens the spool that the process launches, collects or records into. A shell gives a pid before
// that process has done anything, so this waits for one that may still be starting a recording.
struct kl_error *kl_spool_open_by_pid(pid_t pid, struct kl_spool **ret);

#endif
