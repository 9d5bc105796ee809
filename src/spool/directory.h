// A spool directory, as the collector owns it.
#ifndef KL_SPOOL_DIRECTORY_H
#define KL_SPOOL_DIRECTORY_H

#include "base/error.h"
#include "spool/control.h"

struct kl_spool {
	char path[KL_PATH_BYTES];
	struct kl_control *control; // Recorded programs can write to it, so trust none of it.
	bool use_counter;
	bool has_locks; // Whether the file system lets a mapping hold a flock.
};

// Makes a private directory on a local file system, and holds the lock on its control file.
// `package` is the directory with the libraries that programs are to load.
struct kl_error *kl_spool_create(const struct kl_settings *settings, const char *package,
				 struct kl_spool **ret);

// Whether some process holds the lock on the open file.
bool kl_spool_is_locked(int fd);

// Deletes the directory. The control file stays mapped until kl_spool_close.
void kl_spool_remove(struct kl_spool *spool);

void kl_spool_close(struct kl_spool *spool);
KL_DEFINE_CLEANUP(kl_spool_close, struct kl_spool *)

#endif
