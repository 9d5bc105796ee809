// A profiler that is linked to CUPTI, as PyTorch's is.
#include <cupti.h>

static void on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *info)
{
	(void)data, (void)domain, (void)id, (void)info;
}

int start_profiler(void)
{
	CUpti_SubscriberHandle subscriber;
	return (int)cuptiSubscribe(&subscriber, on_call, NULL);
}
