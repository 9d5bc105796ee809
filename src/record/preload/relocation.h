// Another library's IFUNC resolver may call the preloaded library before the loader has relocated
// it. Until then it cannot reach the C library, errno and the environment included.
#ifndef KL_RECORD_PRELOAD_RELOCATION_H
#define KL_RECORD_PRELOAD_RELOCATION_H

#include "base/compiler.h"

KL_INLINE bool kl_is_relocated(void)
{
	static const void *const volatile self = (const void *)&self;
	return self == &self;
}

#endif
