// What the ways to start a program share.
#ifndef KL_RECORD_PRELOAD_EXEC_H
#define KL_RECORD_PRELOAD_EXEC_H

#include <stdbool.h>

// Whether a program that is about to start should get our variables. If it will run untraced, the
// health table names it. The recording must be open. `search` is as for kl_program_inspect.
bool kl_exec_can_join(const char *file, bool search);

#endif
