// SQLite's interface, with scope cleanup for its objects.
#ifndef KL_STORE_SQLITE_H
#define KL_STORE_SQLITE_H

#include <sqlite3.h>

#include "base/compiler.h"

KL_DEFINE_CLEANUP(sqlite3_close, sqlite3 *)
KL_DEFINE_CLEANUP(sqlite3_finalize, sqlite3_stmt *)
KL_DEFINE_CLEANUP(sqlite3_free, void *)

#endif
