// While a recording is paused the interpreter has no hooks, so it runs at full speed and nothing in
// it would notice a start. A thread waits for one. It exists only during the pause, and not across
// os.fork, which warns about other threads, or unshare, which fails with them.
#ifndef KL_RECORD_PYTHON_WATCHER_H
#define KL_RECORD_PYTHON_WATCHER_H

#include "record/python/cpython.h"

// Has `on_start` called, with the GIL, when the process next records. Does nothing if one waits.
void kl_watcher_start(void (*on_start)(void));

// Makes a process with no other threads single-threaded again, and returns whether it did. That can
// only be so on the main thread; on another it does nothing. It lets go of the GIL meanwhile.
bool kl_watcher_stop(void);

// Whether kl_watcher_stop would have anything to do. Needs no GIL.
bool kl_watcher_may_exist(void);

// For the interpreter's exit.
void kl_watcher_forbid(void);

void kl_watcher_enter_child(void);

#endif
