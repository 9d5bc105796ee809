// The flags of rocprof-sys-run and rocprof-sys-sample. Each sets variables, as it does upstream.
#ifndef KL_COMPAT_ROCPROFSYS_FLAGS_H
#define KL_COMPAT_ROCPROFSYS_FLAGS_H

#include "base/error.h"

// Sets *ret_command to the words after the flags; or to NULL, once it has printed the help.
struct kl_error *kl_rocprofsys_read_flags(const char *tool, char **words, char ***ret_command);

#endif
