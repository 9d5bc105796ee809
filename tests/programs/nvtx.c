// Uses all of NVTX that kernlight records, and prints what the pushes and pops return. Built with
// -DLIBRARY it is a library, which has its own copy of NVTX's state.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static inline nvtxEventAttributes_t event(nvtxMessageType_t type, nvtxMessageValue_t message)
{
	return (nvtxEventAttributes_t){ .version = NVTX_VERSION,
					.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
					.messageType = type,
					.message = message };
}

#define EVENT(type, member, value)                                                                 \
	(nvtxEventAttributes_t[])                                                                  \
	{                                                                                          \
		event(NVTX_MESSAGE_TYPE_##type, (nvtxMessageValue_t){ .member = value })           \
	}

#ifdef LIBRARY
int pop_in_library(void)
{
	nvtxMarkA("from the library");
	return nvtxDomainRangePop(nvtxDomainCreateW(L"solver"));
}
#else
int pop_in_library(void);

static nvtxRangeId_t handed_over;
static pid_t main_tid;

static void *finish(void *unused)
{
	nvtxNameOsThreadW((uint32_t)gettid(), L"w\u00f6rker");
	nvtxNameOsThreadA((uint32_t)main_tid, "named by another");
	nvtxRangeEnd(handed_over);
	nvtxRangePushA("left open");
	return unused;
}

int main(void)
{
	nvtxDomainHandle_t solver = nvtxDomainCreateA("solver");
	printf("%d", nvtxRangePushA("outer"));
	printf(" %d", nvtxRangePushW(L"\u6838 \U0001F680"));
	nvtxStringHandle_t string = nvtxDomainRegisterStringA(solver, "registered");
	printf(" %d", nvtxDomainRangePushEx(solver, EVENT(REGISTERED, registered, string)));
	// Each domain has a stack of its own.
	printf(" %d", nvtxRangePop());
	nvtxMarkW(L"wide mark");
	printf(" %d", pop_in_library());
	nvtxDomainMarkEx(solver, EVENT(ASCII, ascii, "mark"));
	nvtxMarkEx(EVENT(REGISTERED, registered, nvtxDomainRegisterStringW(NULL, L"wide string")));
	nvtxRangePushEx(EVENT(ASCII, ascii, NULL));
	nvtxRangePop();

	nvtxRangeId_t first = nvtxRangeStartW(L"first");
	nvtxRangeId_t second = nvtxDomainRangeStartEx(solver, EVENT(UNICODE, unicode, L"second"));
	nvtxRangeEnd(first);
	nvtxDomainRangeEnd(solver, second);
	nvtxRangeEnd(first);

	pthread_t thread;
	main_tid = gettid();
	handed_over = nvtxRangeStartA("handed over");
	if (pthread_create(&thread, NULL, finish, NULL) || pthread_join(thread, NULL))
		return 1;
	printf(" %d", nvtxRangePop());
	printf(" %d\n", nvtxRangePop());

	// As of requests in flight: each ends after the next has begun.
	first = nvtxRangeStartEx(EVENT(ASCII, ascii, "request"));
	for (int i = 1; i < 1000; i++, first = second) {
		second = nvtxRangeStartA("request");
		nvtxRangeEnd(first);
	}
	nvtxRangeEnd(first);
	return 0;
}
#endif
