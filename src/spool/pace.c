#include "spool/pace.h"

enum {
	UNFOLDED_ROWS = 2000000,
	MAX_CREDIT = 1000000,
	SPARE_CREDIT = 100000, // With this much saved, finer detail is tried again.
	MIN_THRESHOLD_US = 10,
	MAX_THRESHOLD_US = MIN_THRESHOLD_US << 17,
	MAX_ROWS_PER_S = 2000,
	MIN_PLAN_S = 4 * 3600,
};

// What is left of the budget is spread over four times the run so far, so it never quite runs out.
static double affordable_rows_per_s(const struct kl_pace_facts *facts)
{
	double rows = (double)KL_MAX(facts->max_bytes - facts->spent_bytes, 0) / KL_ROW_BYTES;
	double plan_s = KL_MAX(4 * (double)facts->elapsed_ms / 1000, MIN_PLAN_S);
	return KL_MIN(rows / plan_s / (double)KL_MAX(facts->process_count, 1), MAX_ROWS_PER_S);
}

void kl_pace_update(struct kl_pace *pace, const struct kl_pace_facts *facts)
{
	pace->rows += facts->new_rows;
	int64_t passed_ms = facts->elapsed_ms - pace->last_ms;
	pace->last_ms = facts->elapsed_ms;
	// Many processes could use up the budget on their first calls alone.
	bool is_pressed = facts->spent_bytes > facts->max_bytes / 2;
	if (!pace->threshold_us) {
		if (pace->rows < UNFOLDED_ROWS && !is_pressed)
			return;
		pace->threshold_us = MIN_THRESHOLD_US;
		pace->credit = is_pressed ? 0 : MAX_CREDIT;
		return;
	}
	int64_t earned = (int64_t)(affordable_rows_per_s(facts) * (double)passed_ms / 1000);
	pace->credit = KL_MIN(pace->credit + earned - facts->new_rows, MAX_CREDIT);
	if (pace->credit < 0 && facts->new_rows > earned + earned / 2)
		pace->threshold_us = KL_MIN(2 * pace->threshold_us, MAX_THRESHOLD_US);
	else if (facts->new_rows < earned / 2 && pace->credit > KL_MIN(SPARE_CREDIT, 30 * earned))
		pace->threshold_us = KL_MAX(pace->threshold_us / 2, MIN_THRESHOLD_US);
}
