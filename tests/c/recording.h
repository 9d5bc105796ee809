// A recording of the test's own process, in the working directory.
#ifndef KL_TESTS_RECORDING_H
#define KL_TESTS_RECORDING_H

#include "collect/collector.h"
#include "database.h"
#include "record/session.h"

static inline void start_recording(struct kl_spool **ret_spool, struct kl_collector **ret_collector)
{
	setenv("KERNLIGHT_SPOOL_DIR", ".", true);
	assert_ok(kl_spool_create(&(struct kl_settings){ 0 }, "/nowhere", ret_spool));
	assert_ok(kl_collector_open(*ret_spool, "trace.rpd", (char *[]){ "test", NULL },
				    ret_collector));
	assert_true(*ret_spool && kl_session_attach((*ret_spool)->path));
}

static inline sqlite3 *finish_recording(struct kl_collector *collector)
{
	assert_false(kl_session_attach("/nowhere"));
	assert_ok(kl_collector_finish(collector));
	sqlite3 *db = open_database("trace.rpd");
	assert_intact(db);
	return db;
}

#endif
