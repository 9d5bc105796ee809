// Threads record while others come and go, pause the recording and fork. Made for TSan.
#include <pthread.h>
#include <sys/wait.h>

#include "recording.h"
#include "spool/switch.h"
#include "workload.h"

enum {
	LANE_COUNT = 3,
	ROUNDS = 12,
	NEW_NAMES = 400, // In each round, so the table of names grows several times.
	STEPS = 1500,
};

// One thread after another, each of which ends the ranges that the last one left open.
struct lane {
	pthread_t thread;
	struct workload work;
	size_t round;
	uint32_t names[ROUNDS][NEW_NAMES];
};

static _Atomic bool is_over;
// Keeps the whole recording on while a child runs.
static pthread_mutex_t switch_mutex = PTHREAD_MUTEX_INITIALIZER;

static void *record_round(void *argument)
{
	struct lane *lane = argument;
	for (size_t i = 0; i < NEW_NAMES; i++) {
		char name[32];
		int length = snprintf(name, sizeof(name), "name %zu %zu", lane->round, i);
		lane->names[lane->round][i] = kl_name_of(KL_NAME_REGION, name, (size_t)length);
		kl_region_push(name);
		KL_REGION_BEGIN("cached");
		KL_REGION_END();
		kl_region_pop();
	}
	lane->work.steps = STEPS;
	return run_workload(&lane->work);
}

static void *toggle(void *unused)
{
	while (!is_over) {
		kl_stop();
		sched_yield();
		kl_start();
		// As `kernlight ctl` does.
		pthread_mutex_lock(&switch_mutex);
		kl_switch_work(kl_control, KL_SWITCH_STOP);
		sched_yield();
		kl_switch_work(kl_control, KL_SWITCH_START);
		pthread_mutex_unlock(&switch_mutex);
		// As before and after an exec that fails.
		kl_session_set_ending(KL_ENDING_EXEC);
		kl_session_set_ending(KL_ENDING_NONE);
		usleep(200);
	}
	return unused;
}

// The child gets the tables as the other threads happened to leave them.
static void record_in_child(size_t round)
{
	pthread_mutex_lock(&switch_mutex);
	pid_t pid = fork();
	if (!pid) {
		char name[32];
		snprintf(name, sizeof(name), "child %zu", round);
		kl_start();
		kl_region_push(name);
		kl_region_pop();
		kl_session_set_ending(KL_ENDING_QUICK_EXIT);
		_exit(0);
	}
	int status = -1;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	pthread_mutex_unlock(&switch_mutex);
	assert_int_equal(status, 0);
}

static void run_round(struct lane *lanes, size_t round, struct kl_collector *collector)
{
	for (struct lane *lane = lanes; lane < lanes + LANE_COUNT; lane++) {
		lane->round = round;
		assert_int_equal(pthread_create(&lane->thread, NULL, record_round, lane), 0);
	}
	record_in_child(round);
	kl_collector_follow(collector);
	for (struct lane *lane = lanes; lane < lanes + LANE_COUNT; lane++)
		assert_int_equal(pthread_join(lane->thread, NULL), 0);
}

static void threads_record_amid_pauses_and_forks(KL_UNUSED void **state)
{
	KL_SCOPED(kl_spool_close) struct kl_spool *spool = NULL;
	KL_SCOPED(kl_collector_close) struct kl_collector *collector = NULL;
	start_recording(&spool, &collector);

	static struct lane lanes[LANE_COUNT] = { { .work.seed = 1 }, { .work.seed = 2 } };
	pthread_t toggler;
	assert_int_equal(pthread_create(&toggler, NULL, toggle, NULL), 0);
	for (size_t round = 0; round < ROUNDS; round++)
		run_round(lanes, round, collector);
	is_over = true;
	assert_int_equal(pthread_join(toggler, NULL), 0);
	KL_SCOPED(sqlite3_close) sqlite3 *db = finish_recording(collector);

	for (size_t i = 1; i < LANE_COUNT; i++)
		assert_memory_equal(lanes[i].names, lanes[0].names, sizeof(lanes[0].names));
	assert_string_equal(
		ask(db, "SELECT group_concat(detail) FROM kl_health WHERE status = 'incomplete'"),
		"NULL");
	assert_int_equal(atoi(ask(db, "SELECT count(*) FROM api WHERE args GLOB 'child *'")),
			 ROUNDS);
	assert_string_equal(ask(db, "SELECT count(*) FROM api WHERE end < start"), "0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(threads_record_amid_pauses_and_forks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
