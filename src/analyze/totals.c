// The tables that the collector has summed already. None of them reads rocpd_api.
#include "analyze/analysis.h"

const struct kl_analysis kl_analysis_functions = {
	.name = "functions",
	.columns = { { "name", KL_UNIT_NAME },
		     { "file", KL_UNIT_FILE },
		     { "line", KL_UNIT_PLAIN },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "self_ns", KL_UNIT_NS },
		     { "gpu_ns", KL_UNIT_NS },
		     { "kind", KL_UNIT_PLAIN }, },
	.layout = "self_ns total_ns gpu_ns calls name file",
	.sql = "SELECT name, file, line, calls, total_ns, self_ns, gpu_ns, kind FROM symbol"
	       " WHERE kind IN ('python', 'builtin') ORDER BY self_ns DESC, id",
};

const struct kl_analysis kl_analysis_regions = {
	.name = "regions",
	.columns = { { "name", KL_UNIT_NAME },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "self_ns", KL_UNIT_NS },
		     { "gpu_ns", KL_UNIT_NS }, },
	.layout = "total_ns self_ns gpu_ns calls name",
	.sql = "SELECT name, calls, total_ns, self_ns, gpu_ns FROM symbol WHERE kind = 'region'"
	       " ORDER BY total_ns DESC, id",
};

const struct kl_analysis kl_analysis_calls = {
	.name = "calls",
	.columns = { { "name", KL_UNIT_NAME },
		     { "domain", KL_UNIT_PLAIN },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "mean_ns", KL_UNIT_NS },
		     { "gpu_ns", KL_UNIT_NS }, },
	.layout = "total_ns mean_ns gpu_ns calls domain name",
	.sql = "SELECT name, kind, calls, total_ns, total_ns / calls, gpu_ns FROM symbol"
	       " WHERE kind NOT IN ('python', 'builtin', 'region') ORDER BY total_ns DESC, id",
};

const struct kl_analysis kl_analysis_health = {
	.name = "health",
	.columns = { { "source", KL_UNIT_PLAIN },
		     { "events", KL_UNIT_COUNT },
		     { "dropped", KL_UNIT_COUNT },
		     { "status", KL_UNIT_PLAIN },
		     { "detail", KL_UNIT_PLAIN }, },
	.layout = "source events dropped status detail",
	.sql = "SELECT source, events, dropped, status, detail FROM kl_health ORDER BY id",
};
