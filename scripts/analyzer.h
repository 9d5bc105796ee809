// scripts/lint puts this in front of each file. The analyzer of clang 14 ignores
// returns_nonnull, and follows paths on which a function fails and yet returns no error.
#include "base/error.h"

#define KL_NEVER_NULL(call) ((call) ?: (__builtin_unreachable(), (struct kl_error *)NULL))

#define kl_error_new(...) KL_NEVER_NULL(kl_error_new(__VA_ARGS__))
#define kl_error_errno(...) KL_NEVER_NULL(kl_error_errno(__VA_ARGS__))
#define kl_error_nomem() KL_NEVER_NULL(kl_error_nomem())
#define kl_error_wrap(...) KL_NEVER_NULL(kl_error_wrap(__VA_ARGS__))
