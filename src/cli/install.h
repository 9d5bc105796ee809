// Where the rest of this install is, found from the place of the running command.
#ifndef KL_CLI_INSTALL_H
#define KL_CLI_INSTALL_H

#include <limits.h>

#include "base/error.h"

struct kl_install {
	char package[PATH_MAX]; // The Python package, with the libraries that programs load.
	char prefix[PATH_MAX];	// It has lib/ and include/.
};

struct kl_error *kl_install_find(struct kl_install *ret);

#endif
