// What a trace says about the recording as a whole: its metadata, and its remarks on the clock, on
// what was folded, on when recording was on, and on its own cost.
#ifndef KL_COLLECT_ACCOUNT_H
#define KL_COLLECT_ACCOUNT_H

#include "collect/draft.h"
#include "spool/directory.h"

// Writes the totals, the devices, the health table and the metadata.
void kl_account_write(struct kl_draft *draft, const struct kl_spool *spool);

#endif
