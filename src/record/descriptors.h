// What the recorder keeps of the process's descriptors, and of its mappings for perf events. Each
// is rationed, so that the program does not run out for the recorder's sake.
#ifndef KL_RECORD_DESCRIPTORS_H
#define KL_RECORD_DESCRIPTORS_H

#include "base/compiler.h"

enum {
	// Above the numbers that programs expect for their own files.
	KL_FIRST_DESCRIPTOR = 512
};

// Copies a descriptor out of the program's way, with F_DUPFD or F_DUPFD_CLOEXEC. Returns -1 if it
// would lie beyond the recorder's share, a quarter of the limit.
int kl_descriptor_copy(int fd, int command);

// As kl_perf_hold, within the recorder's share of mappings.
void *kl_descriptor_to_page(int fd);
void kl_descriptor_release_page(void *page);

#endif
