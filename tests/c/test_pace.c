// Long jobs, simulated. A job is a mix of calls with fixed durations, at fixed rates.
#include "spool/pace.h"
#include "support.h"

#define BUDGET_BYTES INT64_C(2000000000)
#define HOUR_MS INT64_C(3600000)

enum {
	CHUNK_ROWS = 32000,
	NUDGE_MS = 5000,
};

struct kind {
	int64_t duration_us, calls_per_s;
};

// A training loop of 5 steps a second, 30 frames deep, with layers and a flood of small calls.
static const struct kind training[] = {
	{ 200000, 150 }, { 5000, 600 }, { 300, 6000 }, { 15, 50000 }, { 1, 500000 }, { 0 },
};

static const struct kind quiet[] = { { 200000, 5 }, { 50, 100 }, { 0 } };

struct job {
	struct kl_pace pace;
	struct kl_pace_facts facts;
	int64_t highest_us; // The highest threshold of the last stretch.
};

static void simulate(struct job *job, const struct kind *mix, int64_t until_ms)
{
	job->highest_us = 0;
	while (job->facts.elapsed_ms < until_ms) {
		int64_t rate = 0;
		for (const struct kind *kind = mix; kind->duration_us; kind++)
			rate += kind->duration_us >= job->pace.threshold_us ? kind->calls_per_s : 0;
		int64_t passed_ms = KL_MIN(CHUNK_ROWS * 1000 / KL_MAX(rate, 1) + 1, NUDGE_MS);
		job->facts.new_rows = rate * passed_ms / 1000;
		job->facts.elapsed_ms += passed_ms;
		job->facts.spent_bytes +=
			job->facts.new_rows * KL_ROW_BYTES * job->facts.process_count;
		kl_pace_update(&job->pace, &job->facts);
		job->highest_us = KL_MAX(job->highest_us, job->pace.threshold_us);
	}
}

static void the_sixth_hour_still_shows_layers(KL_UNUSED void **state)
{
	struct job job = { .facts = { .max_bytes = BUDGET_BYTES, .process_count = 1 } };
	simulate(&job, training, 5 * HOUR_MS);
	simulate(&job, training, 6 * HOUR_MS);
	assert_in_range(job.highest_us, 10, 200000);
	assert_in_range(job.facts.spent_bytes, 0, BUDGET_BYTES / 10 * 9);
}

static void many_processes_and_days_stay_within_the_budget(KL_UNUSED void **state)
{
	for (int64_t count = 1; count <= 64; count *= 4) {
		struct job job = { .facts = { .max_bytes = BUDGET_BYTES, .process_count = count } };
		simulate(&job, training, 48 * HOUR_MS);
		assert_in_range(job.facts.spent_bytes, 0, BUDGET_BYTES / 10 * 9);
	}
}

static void detail_returns_after_a_flood(KL_UNUSED void **state)
{
	struct job job = { .facts = { .max_bytes = BUDGET_BYTES, .process_count = 1 } };
	simulate(&job, training, HOUR_MS);
	assert_true(job.highest_us > 300);
	simulate(&job, quiet, HOUR_MS + HOUR_MS / 6);
	assert_int_equal(job.pace.threshold_us, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sixth_hour_still_shows_layers),
		cmocka_unit_test(many_processes_and_days_stay_within_the_budget),
		cmocka_unit_test(detail_returns_after_a_flood),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
