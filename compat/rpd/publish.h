// RPD's tracer adds to a file that exists, which other processes may be adding to as well. Here
// each recording has a trace of its own, and joins it to the file under the lock FILE.lock.
//
// An interim trace will be superseded, and cannot be taken out of the file again. So while any
// recording has published one, the folder FILE.parts keeps all that the file is made from.
#ifndef KL_COMPAT_RPD_PUBLISH_H
#define KL_COMPAT_RPD_PUBLISH_H

#include "base/error.h"

// Fails if there is a file to which nothing can be added.
struct kl_error *kl_publish_inspect(const char *file);

// Makes the file an empty trace. One with rows becomes FILE.old, or with `keeps_rows` stays.
struct kl_error *kl_publish_reset(const char *file, bool keeps_rows);

// Consumes the trace, unless it fails. A process publishes to one file only.
struct kl_error *kl_publish(const char *file, const char *trace, bool is_final);

// Tells this process from any other that shares the folder.
const char *kl_publish_own_name(void);

#endif
