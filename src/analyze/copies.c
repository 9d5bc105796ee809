// Copies and fills by direction.
#include "analyze/analysis.h"
#include "analyze/ops.h"

#define DURATION "sum(max(\"end\" - start, 0))"

#define ALL_COPIES                                                                                 \
	"SELECT opType_id, count(*) AS ops, " DURATION " AS ns, NULL AS size, NULL AS sized_ns"    \
	" FROM rocpd_op WHERE " KL_OP_IS_COPY " GROUP BY opType_id"

// One row for each call, as a runtime may split a copy into several ops. RPD stores an unknown
// size as text, and one of 2 GiB or more can be negative. The joins must run in this order: the
// links have no index.
#define SIZED_COPIES                                                                               \
	"SELECT opType_id, 0, 0, size, " DURATION " FROM rocpd_api_ops"                            \
	" CROSS JOIN rocpd_copyapi ON api_ptr_id = api_id CROSS JOIN rocpd_op o ON o.id = op_id"   \
	" WHERE EXISTS (SELECT 1 FROM rocpd_copyapi) AND typeof(size) = 'integer' AND size >= 0"   \
	" AND " KL_OP_IS_COPY " AND o.id NOT IN (SELECT op_id FROM kl_shape) GROUP BY api_id"

// Those whose size is not their call's, as in a graph.
#define OTHER_COPIES                                                                               \
	"SELECT opType_id, 0, 0, sum(size), " DURATION " FROM kl_shape"                            \
	" CROSS JOIN rocpd_op o ON o.id = op_id WHERE size > 0 GROUP BY opType_id"

const struct kl_analysis kl_analysis_copies = {
	.name = "copies",
	.summary = "copies and fills, with bandwidth",
	.columns = { { "name", KL_UNIT_NAME },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "bytes", KL_UNIT_BYTES },
		     { "bytes_per_s", KL_UNIT_BYTES_PER_S }, },
	.layout = "total_ns calls bytes bytes_per_s name",
	.reads_any_rpd = true,
	.sql = "SELECT string, sum(ops), sum(ns), sum(size),"
	       " CAST(round(sum(size) * 1e9 / sum(sized_ns)) AS INTEGER)"
	       " FROM (" ALL_COPIES " UNION ALL " SIZED_COPIES " UNION ALL " OTHER_COPIES ")"
	       " JOIN rocpd_string s ON s.id = opType_id GROUP BY string ORDER BY 3 DESC, 1",
};
