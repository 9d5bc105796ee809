// Uses rocprofiler-systems' user API, as C or as C++, and prints what it returns.
#include <pthread.h>
#include <rocprofiler-systems/causal.h>
#include <rocprofiler-systems/user.h>
#include <stdio.h>

#define APART static __attribute__((noinline))

static rocprofsys_user_callbacks_t former;
static volatile int sink;

APART void seen(void)
{
	sink = 1;
}

APART void *unseen(void *unused)
{
	return unused;
}

APART void stopping(int depth)
{
	if (depth == 1)
		rocprofsys_user_stop_trace();
	if (depth)
		stopping(depth - 1);
	sink = depth;
}

static int push_renamed(const char *name)
{
	return former.push_region ? former.push_region(*name ? "renamed" : name) : 1;
}

static void use_callbacks(void)
{
	rocprofsys_user_callbacks_t own = ROCPROFSYS_USER_CALLBACKS_INIT, now;
	own.push_region = push_renamed;
	printf("%d", rocprofsys_user_configure(ROCPROFSYS_USER_UNION_CONFIG, own, &former));
	printf("%d", rocprofsys_user_push_region("original"));
	printf("%d", rocprofsys_user_pop_region("renamed"));
	printf("%d", rocprofsys_user_configure(ROCPROFSYS_USER_CONFIGURE_MODE_LAST, own, NULL));
	rocprofsys_user_configure(ROCPROFSYS_USER_INTERSECT_CONFIG, own, NULL);
	rocprofsys_user_get_callbacks(&now);
	printf(" %d%d ", now.push_region == push_renamed, now.pop_region == NULL);
	rocprofsys_user_configure(ROCPROFSYS_USER_REPLACE_CONFIG, former, NULL);
}

int main(void)
{
	int32_t count = -3;
	double ratio = 0.5;
	char text[] = "text";
	rocprofsys_annotation_t notes[] = { { "count", ROCPROFSYS_I32, &count },
					    { "ratio", ROCPROFSYS_VALUE_FLOAT64, &ratio },
					    { "name", ROCPROFSYS_STRING, text } };
	printf("%d ", rocprofsys_user_push_annotated_region("outer", notes, 3));
	seen();
	stopping(2);
	pthread_t thread;
	pthread_create(&thread, NULL, unseen, NULL);
	pthread_join(thread, NULL);
	ROCPROFSYS_CAUSAL_BEGIN("stopped")
	unseen(NULL);
	ROCPROFSYS_CAUSAL_PROGRESS_NAMED("step")
	ROCPROFSYS_CAUSAL_END("stopped")
	use_callbacks();
	rocprofsys_user_start_thread_trace();
	seen();
	printf("%d ", rocprofsys_user_push_region(NULL));
	puts(rocprofsys_user_error_string(rocprofsys_user_pop_region("outer")));
	return 0;
}
