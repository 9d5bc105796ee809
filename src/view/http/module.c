#include "view/http.h"

#define ADDRESS(name) MHD_##name,
const struct kl_http kl_http = { KL_HTTP_EACH_FUNCTION(ADDRESS) };
