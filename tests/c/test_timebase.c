#include "collect/timebase.h"
#include "support.h"

static void add(struct kl_timebase *timebase, uint64_t ticks, int64_t ns)
{
	assert_true(kl_timebase_add(timebase, (struct kl_clock_pair){ ticks, ns }, false));
}

static void follows_a_change_of_rate(KL_UNUSED void **state)
{
	struct kl_timebase timebase = { 0 };
	add(&timebase, 1000, KL_NS_PER_S);
	add(&timebase, 1000 + 8000000, KL_NS_PER_S + 4000000);
	add(&timebase, 1000 + 8000002, KL_NS_PER_S + 4000001); // Too near to be kept.
	add(&timebase, 1000 + 24000000, KL_NS_PER_S + 8000000);
	assert_int_equal(timebase.samples.count, 3);
	assert_int_equal(kl_timebase_convert(&timebase, 1000 + 4000000), KL_NS_PER_S + 2000000);
	assert_int_equal(kl_timebase_convert(&timebase, 1000 + 12000000), KL_NS_PER_S + 5000000);
	assert_int_equal(kl_timebase_convert(&timebase, 0), KL_NS_PER_S);
	assert_int_equal(kl_timebase_convert(&timebase, UINT64_MAX), KL_NS_PER_S + 8000000);
	assert_int_equal(kl_timebase_duration(&timebase, 3000), 1000);
	kl_vec_deinit(&timebase.samples);
}

// Over a month, at 3 GHz with jitter.
static void never_runs_backwards(KL_UNUSED void **state)
{
	struct kl_timebase timebase = { 0 };
	uint64_t seed = 1, ticks = UINT64_C(1) << 60;
	for (int64_t ns = 0; ns < 30 * 86400 * KL_NS_PER_S; ns += 600 * KL_NS_PER_S) {
		add(&timebase, ticks, ns);
		ticks += 1800 * KL_NS_PER_S + random_below(&seed, 1000000);
	}
	for (size_t i = 1; i < timebase.samples.count; i++) {
		struct kl_clock_pair sample = timebase.samples.items[i];
		assert_int_equal(kl_timebase_convert(&timebase, sample.ticks), sample.ns);
		assert_in_range(sample.ns - kl_timebase_convert(&timebase, sample.ticks - 1), 0,
				500);
	}
	kl_vec_deinit(&timebase.samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_a_change_of_rate),
		cmocka_unit_test(never_runs_backwards),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
