// Uses ROCTx, and prints what its functions return.
#include <inttypes.h>
#include <pthread.h>
#include <roctracer/roctx.h>
#include <stdio.h>

static void *stop(void *id)
{
	roctxRangeStop(*(roctx_range_id_t *)id);
	return NULL;
}

int main(void)
{
	printf("%d", roctxRangePushA("outer"));
	printf(" %d", roctxRangePushA("inner"));
	roctxMarkA("mark");
	printf(" %d", roctxRangePop());
	roctx_range_id_t id = roctxRangeStartA("handed over");
	pthread_t thread;
	if (pthread_create(&thread, NULL, stop, &id) || pthread_join(thread, NULL))
		return 1;
	printf(" %" PRIu64 " %d", id, roctxRangePop());
	printf(" %d\n", roctxRangePop());
	return 0;
}
