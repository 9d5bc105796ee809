// Copies and fills by direction.
#include "analyze/analysis.h"
#include "analyze/ops.h"

// A runtime may split one call into several ops, so only the first is given the size. RPD stores
// an unknown size as text, and one of 2 GiB or more can be negative.
#define SIZES                                                                                      \
	"SELECT op_id, size * (row_number() OVER (PARTITION BY api_id ORDER BY op_id) = 1) AS "    \
	"size"                                                                                     \
	" FROM rocpd_api_ops JOIN rocpd_copyapi ON api_ptr_id = api_id"                            \
	" WHERE typeof(size) = 'integer' AND size >= 0"

#define COPIES                                                                                     \
	"SELECT opType_id, max(\"end\" - start, 0) AS ns, size FROM rocpd_op o"                    \
	" LEFT JOIN (" SIZES ") ON op_id = o.id WHERE " KL_OP_IS_COPY

const struct kl_analysis kl_analysis_copies = {
	.name = "copies",
	.columns = { { "name", KL_UNIT_NAME },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "bytes", KL_UNIT_BYTES },
		     { "bytes_per_s", KL_UNIT_BYTES_PER_S }, },
	.layout = "total_ns calls bytes bytes_per_s name",
	.reads_any_rpd = true,
	.sql = "SELECT string, count(*), sum(ns), sum(size),"
	       " CAST(round(sum(size) * 1e9 / sum(ns * (size IS NOT NULL))) AS INTEGER)"
	       " FROM (" COPIES ") JOIN rocpd_string s ON s.id = opType_id"
	       " GROUP BY string ORDER BY 3 DESC, 1",
};
