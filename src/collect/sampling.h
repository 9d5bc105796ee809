#ifndef KL_COLLECT_SAMPLING_H
#define KL_COLLECT_SAMPLING_H

#include "collect/draft.h"

// Says, in the metadata and the health table, how well samples and stacks were taken.
void kl_sampling_account(struct kl_draft *draft, const struct kl_control *control);

#endif
