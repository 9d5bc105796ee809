// For runtimes that report the work of every launch, and number their calls in order: tells which
// work was launched while recording was paused, so that it can be left out.
#ifndef KL_RECORD_RUNTIME_PAUSES_H
#define KL_RECORD_RUNTIME_PAUSES_H

#include "base/compiler.h"

void kl_pauses_note_launch(uint64_t correlation, bool is_recorded);
bool kl_pauses_cover(uint64_t correlation);

#endif
