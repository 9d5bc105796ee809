// SQLite as the judge of the files that the store writes without it.
#ifndef KL_TESTS_DATABASE_H
#define KL_TESTS_DATABASE_H

#include "base/value.h"
#include "store/sqlite.h"
#include "support.h"

static inline void execute(sqlite3 *db, const char *sql)
{
	if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
		fail_msg("%s: %s", sql, sqlite3_errmsg(db));
}

static inline sqlite3 *open_database(const char *path)
{
	sqlite3 *db;
	assert_int_equal(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL), SQLITE_OK);
	execute(db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
	return db;
}

static inline sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *statement;
	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
		fail_msg("%s: %s", sql, sqlite3_errmsg(db));
	return statement;
}

// The first value of a query's result, valid until the next call.
static inline KL_PRINTF(2, 3) const char *ask(sqlite3 *db, const char *format, ...)
{
	static char text[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	KL_SCOPED(sqlite3_finalize) sqlite3_stmt *query = prepare(db, text);
	if (sqlite3_step(query) != SQLITE_ROW)
		fail_msg("%s: %s", text, sqlite3_errmsg(db));
	const char *value = (const char *)sqlite3_column_text(query, 0);
	snprintf(text, sizeof(text), "%s", value ? value : "NULL");
	return text;
}

#define assert_intact(db) assert_string_equal(ask(db, "PRAGMA integrity_check"), "ok")

static inline int bind_value(sqlite3_stmt *statement, int index, const struct kl_value *value)
{
	switch (value->type) {
	case KL_TYPE_INTEGER:
		return sqlite3_bind_int64(statement, index, value->integer);
	case KL_TYPE_REAL:
		return sqlite3_bind_double(statement, index, value->real);
	case KL_TYPE_TEXT:
		return sqlite3_bind_text(statement, index, value->bytes, (int)value->length, NULL);
	case KL_TYPE_BLOB:
		return sqlite3_bind_blob(statement, index, value->bytes, (int)value->length, NULL);
	default:
		return sqlite3_bind_null(statement, index);
	}
}

static inline sqlite3_stmt *prepare_insert(sqlite3 *db, const char *table, size_t count)
{
	char sql[256], *end = sql + sprintf(sql, "INSERT INTO %s VALUES (?", table);
	while (count--)
		end = stpcpy(end, ", ?");
	stpcpy(end, ")");
	return prepare(db, sql);
}

static inline void insert(sqlite3_stmt *statement, int64_t key, const struct kl_value *values,
			  size_t count)
{
	assert_int_equal(sqlite3_bind_int64(statement, 1, key), SQLITE_OK);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(bind_value(statement, (int)i + 2, &values[i]), SQLITE_OK);
	assert_int_equal(sqlite3_step(statement), SQLITE_DONE);
	sqlite3_reset(statement);
}

static inline void assert_same_value(sqlite3_stmt *actual, sqlite3_stmt *expected, int column)
{
	int type = sqlite3_column_type(expected, column);
	assert_int_equal(sqlite3_column_type(actual, column), type);
	if (type == SQLITE_INTEGER) {
		assert_int_equal(sqlite3_column_int64(actual, column),
				 sqlite3_column_int64(expected, column));
	} else if (type == SQLITE_FLOAT) {
		assert_memory_equal(&(double){ sqlite3_column_double(actual, column) },
				    &(double){ sqlite3_column_double(expected, column) },
				    sizeof(double));
	} else {
		size_t length = (size_t)sqlite3_column_bytes(expected, column);
		assert_int_equal(sqlite3_column_bytes(actual, column), length);
		assert_memory_equal(sqlite3_column_blob(actual, column),
				    sqlite3_column_blob(expected, column), length);
	}
}

static inline void assert_same_row(sqlite3_stmt *actual, sqlite3_stmt *expected)
{
	assert_int_equal(sqlite3_step(actual), SQLITE_ROW);
	for (int column = 0; column < sqlite3_column_count(expected); column++)
		assert_same_value(actual, expected, column);
}

// Finds each row by a scan, and again by its key, which is what relies on the interior pages.
static inline void assert_same_table(sqlite3 *db, sqlite3 *reference, const char *table)
{
	char sql[128], *end = sql + sprintf(sql, "SELECT * FROM %s", table);
	KL_SCOPED(sqlite3_finalize) sqlite3_stmt *expected = prepare(reference, sql);
	KL_SCOPED(sqlite3_finalize) sqlite3_stmt *scan = prepare(db, sql);
	stpcpy(end, " WHERE rowid = ?");
	KL_SCOPED(sqlite3_finalize) sqlite3_stmt *search = prepare(db, sql);
	while (sqlite3_step(expected) == SQLITE_ROW) {
		assert_same_row(scan, expected);
		sqlite3_reset(search);
		sqlite3_bind_int64(search, 1, sqlite3_column_int64(expected, 0));
		assert_same_row(search, expected);
	}
	assert_int_equal(sqlite3_step(scan), SQLITE_DONE);
}

#endif
