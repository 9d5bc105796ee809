// The recorder and the collector in one process, where the sanitizers see both.
#include <pthread.h>

#include "collect/collector.h"
#include "database.h"
#include "workload.h"

enum {
	THREAD_COUNT = 4
};

#define assert_count(db, sql, expected) assert_int_equal(atoll(ask(db, sql)), expected)

static void check_trace(const struct workload *sum)
{
	KL_SCOPED(sqlite3_close) sqlite3 *db = open_database("trace.rpd");
	assert_intact(db);
	assert_string_equal(
		ask(db, "SELECT group_concat(detail) FROM kl_health WHERE status != 'ok'"), "NULL");
	assert_count(db, "SELECT count(*) FROM api WHERE domain = 'python'", sum->calls);
	assert_count(db, "SELECT sum(calls) FROM path WHERE kind = 'python'", sum->calls);
	assert_count(db, "SELECT sum(calls) FROM symbol WHERE kind = 'region'", sum->regions);
	assert_count(db, "SELECT sum(calls) FROM path WHERE kind = 'region'", sum->regions);
	assert_count(db, "SELECT count(*) FROM api WHERE args = 'mark'", sum->marks);
	assert_count(db, "SELECT count(*) FROM counter", sum->counters);
	assert_count(db, "SELECT count(*) FROM kl_unfinished", 0);
	assert_count(db, "SELECT sum(gpu_ns) FROM path WHERE depth = 0", 100 * sum->launches);
	// Each op was queued within its call, which the trace must show despite the device's clock.
	assert_count(db,
		     "SELECT count(*) FROM launch l JOIN rocpd_api a ON a.id = api_id"
		     " WHERE l.start BETWEEN a.start AND a.end + 100000",
		     sum->launches);
}

static void threads_are_followed_while_they_record(KL_UNUSED void **state)
{
	KL_SCOPED(kl_spool_close) struct kl_spool *spool = NULL;
	KL_SCOPED(kl_collector_close) struct kl_collector *collector = NULL;
	setenv("KERNLIGHT_SPOOL_DIR", ".", true);
	assert_ok(kl_spool_create(&(struct kl_settings){ 0 }, "/nowhere", &spool));
	assert_ok(kl_collector_open(spool, "trace.rpd", (char *[]){ "test", NULL }, &collector));
	assert_true(spool && kl_session_attach(spool->path));

	pthread_t threads[THREAD_COUNT];
	struct workload works[THREAD_COUNT], sum = { 0 };
	for (size_t i = 0; i < THREAD_COUNT; i++) {
		works[i] = (struct workload){ .seed = i, .steps = 50000 };
		assert_int_equal(pthread_create(&threads[i], NULL, run_workload, &works[i]), 0);
	}
	for (size_t i = 0; i < THREAD_COUNT; i++) {
		while (pthread_tryjoin_np(threads[i], NULL))
			kl_collector_follow(collector);
		end_ranges(&works[i]);
		sum.calls += works[i].calls;
		sum.regions += works[i].regions;
		sum.marks += works[i].marks;
		sum.counters += works[i].counters;
		sum.launches += works[i].launches;
	}
	assert_false(kl_session_attach("/nowhere"));
	assert_ok(kl_collector_finish(collector));
	check_trace(&sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(threads_are_followed_while_they_record),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
