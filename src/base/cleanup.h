// Scope cleanup for the resources that libc hands out.
#ifndef KL_BASE_CLEANUP_H
#define KL_BASE_CLEANUP_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"

static inline void free_cleanup(void *variable)
{
	free(*(void **)variable);
}

static inline void close_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

KL_DEFINE_CLEANUP(closedir, DIR *)
KL_DEFINE_CLEANUP(fclose, FILE *)

#endif
