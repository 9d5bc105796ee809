// Sees os._exit in a program that has no preloaded library, as under kernlight.record. Otherwise
// each worker of multiprocessing that still has a thread would seem to have been killed.
#ifndef KL_RECORD_PYTHON_QUICK_EXIT_H
#define KL_RECORD_PYTHON_QUICK_EXIT_H

// Has the interpreter's own calls of _exit pass through the recorder. It may be called again.
void kl_quick_exit_watch(void);

#endif
