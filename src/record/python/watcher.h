// While a recording is paused the interpreter has no hooks, so it runs at full speed and nothing in
// it would notice a start. A thread waits for one. It exists only during the pause, and not across
// os.fork, which warns about other threads.
#ifndef KL_RECORD_PYTHON_WATCHER_H
#define KL_RECORD_PYTHON_WATCHER_H

#include "record/python/cpython.h"

// Has `on_start` called, with the GIL, when the process next records. Does nothing if one waits.
void kl_watcher_start(void (*on_start)(void));

// Returns once the thread is gone. It lets go of the GIL meanwhile. With `for_good`, there will be
// no other.
void kl_watcher_stop(bool for_good);

#endif
