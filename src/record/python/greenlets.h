// Gives each greenlet a call stack of its own. A switch suspends the open calls of one greenlet and
// resumes those of another, so a call has a row for each stretch that it ran, and is counted once.
#ifndef KL_RECORD_PYTHON_GREENLETS_H
#define KL_RECORD_PYTHON_GREENLETS_H

#include "record/python/cpython.h"

// Follows this thread's switches from now on, if the program has imported greenlet. The hooks call
// this for new code and for a new thread, one of which comes with a thread's first greenlet.
void kl_greenlets_watch(void);

bool kl_greenlets_are_imported(void);

#endif
