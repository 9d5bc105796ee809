// Each pause is a span of correlations. Threads see a stop at slightly different numbers, so a
// recorded launch may lie within a span; the latest of those are kept too. A race can at worst
// leave the work of an unrecorded launch in the trace, without a link.
#include "record/runtime/pauses.h"

#include "spool/control.h"

enum {
	KEPT_SPANS = 1024,
	KEPT_LAUNCHES = 16 * 1024,
	// A number that is further back than this has come round again.
	MAX_DISORDER = 1 << 24,
};

static struct span {
	_Atomic uint64_t first, last;
} spans[KEPT_SPANS];
static _Atomic size_t span_count;
static _Atomic bool is_in_span;
static _Atomic uint64_t recorded[KEPT_LAUNCHES];

void kl_pauses_note_launch(uint64_t correlation, bool is_recorded)
{
	if (is_recorded) {
		atomic_store_explicit(&recorded[correlation % KEPT_LAUNCHES], correlation,
				      memory_order_relaxed);
		if (is_in_span)
			is_in_span = false;
		return;
	}
	struct span *span = &spans[(span_count - 1) % KEPT_SPANS];
	if (is_in_span && correlation + MAX_DISORDER > span->last) {
		kl_raise_to(&span->last, correlation);
		if (correlation < span->first)
			span->first = correlation;
		return;
	}
	span = &spans[span_count++ % KEPT_SPANS];
	span->last = 0;
	span->first = correlation;
	span->last = correlation;
	is_in_span = true;
}

bool kl_pauses_cover(uint64_t correlation)
{
	size_t count = span_count;
	if (!count || recorded[correlation % KEPT_LAUNCHES] == correlation)
		return false;
	for (size_t back = 1; back <= KL_MIN(count, KEPT_SPANS); back++) {
		const struct span *span = &spans[(count - back) % KEPT_SPANS];
		if (correlation >= span->first)
			return correlation <= span->last;
	}
	return false;
}
