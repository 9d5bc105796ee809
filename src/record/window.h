// The mappings of a process's file in the spool. A process may have only so many mappings, so the
// chunks of all threads are cut from a few windows. A window is unmapped with its last chunk.
//
// The latest window, or before that the header, always has the page before the next chunk. mremap
// can make a new window from that page, so a process that has lost its way to the file goes on.
//
// Everything here needs the lock. What fails sets errno.
#ifndef KL_RECORD_WINDOW_H
#define KL_RECORD_WINDOW_H

#include "base/compiler.h"

// A zeroed one has none.
struct kl_windows {
	struct kl_window *all;	  // Newest first. Some may be of an earlier file.
	struct kl_window *latest; // Of this file, or NULL.
	size_t chunk_bytes;	  // Of all the chunks that are in use.
};

// Makes sure that the latest window has the part of the file that is to come next. That need not
// exist yet. `fd` is the file, or -1. Returns the part's address, or NULL.
char *kl_window_reach(int fd, size_t offset, size_t size_bytes);

// Counts a chunk of the latest window as in use, until it is released. A NULL one is ignored.
void kl_window_hold(size_t size_bytes);
void kl_window_release(void *chunk, size_t size_bytes);

// For when the process leaves its file.
void kl_window_retire(void);

#endif
