// Works out the totals that another tool's file lacks, from how its calls nest on each thread.
#ifndef KL_IMPORT_NESTING_H
#define KL_IMPORT_NESTING_H

#include "import/copier.h"

// Fills kl_symbol, kl_path, kl_launch and kl_health for the input that was copied last.
struct kl_error *kl_nesting_add(struct kl_copier *copier);

#endif
