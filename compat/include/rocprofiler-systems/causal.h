/* kernlight has no causal profiling. These macros give marks and regions. */
#ifndef ROCPROFSYS_CAUSAL_H
#define ROCPROFSYS_CAUSAL_H

#include "user.h"

#define ROCPROFSYS_CAUSAL_QUOTE(line) #line
#define ROCPROFSYS_CAUSAL_PLACE(line) __FILE__ ":" ROCPROFSYS_CAUSAL_QUOTE(line)

/* Programs use them with and without a semicolon. */
#define ROCPROFSYS_CAUSAL_PROGRESS rocprofsys_user_progress(ROCPROFSYS_CAUSAL_PLACE(__LINE__));
#define ROCPROFSYS_CAUSAL_PROGRESS_NAMED(label) rocprofsys_user_progress(label);
#define ROCPROFSYS_CAUSAL_BEGIN(label) rocprofsys_user_push_region(label);
#define ROCPROFSYS_CAUSAL_END(label) rocprofsys_user_pop_region(label);

#endif
