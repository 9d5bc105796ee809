// A library that is loaded with RTLD_DEEPBIND, as Julia loads all of its own, takes the C library's
// functions past the preloaded library. A GPU runtime would then not be told of kernlight by
// getenv, and the programs that it starts would run untraced. So its imports are led back here.
#ifndef KL_RECORD_PRELOAD_DEEPBIND_H
#define KL_RECORD_PRELOAD_DEEPBIND_H

// Called just before such a load.
void kl_deepbind_expect(void);

// Changes the libraries that have been loaded since the first such call. May change errno and
// dlerror.
void kl_deepbind_repair(void);

#endif
