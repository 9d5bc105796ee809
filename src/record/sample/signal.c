#include "record/sample/signal.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/lock.h"

#define TICK_BIT KL_SIGNAL_BIT(KL_TICK_SIGNAL)
#define PERF_BIT KL_SIGNAL_BIT(KL_PERF_SIGNAL)

#if defined(__x86_64__)
// The kernel has no default here. Unwinders know a signal's frame by exactly these instructions,
// provided that no table describes the byte before them.
void kl_signal_return(void);
__asm__(".pushsection .text\n nop\n .hidden kl_signal_return\n"
	"kl_signal_return:\n movq $15, %rax\n syscall\n .popsection\n");
#define RESTORER kl_signal_return
#define RESTORER_FLAG 0x04000000
#else
#define RESTORER NULL
#define RESTORER_FLAG 0
#endif

_Atomic bool kl_signal_has_ticks, kl_signal_has_perf;
KL_FAST_TLS bool kl_signal_is_changing;

static kl_signal_taker *taker;
static struct sigaction programs;	 // For the perf signal.
static struct kl_signal_action librarys; // For that of ticks.
static pid_t owner;

static bool is_function(const void *handler)
{
	return handler != SIG_DFL && handler != SIG_IGN;
}

// The C library refuses to touch its own signals. Either pointer may be NULL.
static void exchange(int number, const struct kl_signal_action *action,
		     struct kl_signal_action *ret_old)
{
	kl_signal_is_changing = true;
	syscall(SYS_rt_sigaction, number, action, ret_old, sizeof(action->mask));
	kl_signal_is_changing = false;
}

static struct kl_signal_action read_action(int number)
{
	struct kl_signal_action action = { 0 };
	exchange(number, NULL, &action);
	return action;
}

static void call(struct kl_signal_action action, siginfo_t *info, ucontext_t *context)
{
	uint64_t mask = action.mask | *(uint64_t *)&context->uc_sigmask;
	mask |= action.flags & SA_NODEFER ? 0 : KL_SIGNAL_BIT(info->si_signo);
	// The alternate stack may have no room for a sample.
	mask |= action.flags & SA_ONSTACK ? TICK_BIT : 0;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	if (action.flags & SA_SIGINFO)
		((void (*)(int, siginfo_t *, void *))action.handler)(info->si_signo, info, context);
	else
		((sighandler_t)action.handler)(info->si_signo);
}

static KL_NOINLINE void pass_on_perf(siginfo_t *info, ucontext_t *context)
{
	struct sigaction action;
	kl_signal_change(NULL, &action);
	if (!is_function(action.sa_handler))
		return;
	if (action.sa_flags & (int)SA_RESETHAND)
		kl_signal_change(&(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	call((struct kl_signal_action){ action.sa_handler, (unsigned)action.sa_flags, NULL,
					*(uint64_t *)&action.sa_mask },
	     info, context);
}

static KL_NOINLINE void pass_on_tick(siginfo_t *info, ucontext_t *context)
{
	struct kl_signal_action action;
	kl_signal_change_ticks(NULL, &action);
	if (is_function(action.handler)) {
		call(action, info, context);
	} else if (action.handler == SIG_DFL) {
		exchange(KL_TICK_SIGNAL, &action, NULL);
		kill(getpid(), KL_TICK_SIGNAL);
	}
}

static void handle(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	bool is_own = taker(info, context);
	errno = saved_errno;
	if (!is_own)
		(number == KL_TICK_SIGNAL ? pass_on_tick : pass_on_perf)(info, context);
}

static void set_perf_action(const struct sigaction *action, struct sigaction *ret_old)
{
	kl_signal_is_changing = true;
	sigaction(KL_PERF_SIGNAL, action, ret_old);
	kl_signal_is_changing = false;
}

// The sampler's signals interrupt no system call, so the program's choice of restarting stands.
// So does its choice of stack: Go requires the alternate one, and another program's may be small.
static void install_perf(void)
{
	struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
	action.sa_flags |= is_function(programs.sa_handler)
				   ? programs.sa_flags & (SA_RESTART | SA_ONSTACK)
				   : SA_RESTART;
	sigfillset(&action.sa_mask);
	*(uint64_t *)&action.sa_mask |= TICK_BIT;
	set_perf_action(&action, NULL);
}

// A Go runtime that starts later moves the handler to the alternate stack. One that has started
// shows by its own handler for the perf signal.
static void install_ticks(void)
{
	struct kl_signal_action found = read_action(KL_TICK_SIGNAL);
	if (found.handler == handle)
		return;
	librarys = found;
	uint64_t stack_flag = (found.flags | read_action(KL_PERF_SIGNAL).flags) & SA_ONSTACK;
	exchange(KL_TICK_SIGNAL,
		 &(struct kl_signal_action){ handle,
					     SA_SIGINFO | SA_RESTART | RESTORER_FLAG | stack_flag,
					     RESTORER, UINT64_MAX },
		 NULL);
}

void kl_signal_take(kl_signal_taker *new_taker, bool with_perf)
{
	owner = getpid();
	taker = new_taker;
	if (!kl_signal_has_ticks)
		install_ticks();
	kl_signal_has_ticks = true;
	if (kl_signal_has_perf || !with_perf)
		return;
	set_perf_action(NULL, &programs);
	install_perf();
	kl_signal_has_perf = true;
}

// Ignoring a signal discards what is pending.
void kl_signal_give_back(void)
{
	if (owner != getpid())
		return;
	if (atomic_exchange(&kl_signal_has_perf, false) &&
	    read_action(KL_PERF_SIGNAL).handler == handle)
		set_perf_action(&programs, NULL);
	if (atomic_exchange(&kl_signal_has_ticks, false) &&
	    read_action(KL_TICK_SIGNAL).handler == handle) {
		exchange(KL_TICK_SIGNAL, &(struct kl_signal_action){ SIG_IGN }, NULL);
		exchange(KL_TICK_SIGNAL, &librarys, NULL);
	}
}

void kl_signal_discard_all(void)
{
	struct kl_signal_action action;
	exchange(KL_PERF_SIGNAL, &(struct kl_signal_action){ SIG_IGN }, &action);
	exchange(KL_PERF_SIGNAL, &action, NULL);
}

// A thread may send itself any signal. With a thread's id, the second call reaches its process.
void kl_signal_discard_own(void)
{
	siginfo_t info;
	if (syscall(SYS_rt_sigtimedwait, &(uint64_t){ PERF_BIT }, &info, &(struct timespec){ 0 },
		    sizeof(uint64_t)) < 0 ||
	    kl_perf_is_source(&info))
		return;
	if (info.si_code == SI_TKILL)
		syscall(SYS_rt_tgsigqueueinfo, getpid(), kl_thread_id(), KL_PERF_SIGNAL, &info);
	else
		syscall(SYS_rt_sigqueueinfo, kl_thread_id(), KL_PERF_SIGNAL, &info);
}

// The child of a vfork shares this memory, and may reset all its signals.
void kl_signal_change(const struct sigaction *action, struct sigaction *ret_old)
{
	if (action && owner != getpid())
		action = NULL;
	struct sigaction wanted = action ? *action : (struct sigaction){ 0 }, old;
	{
		KL_LOCKED();
		old = programs;
		if (action) {
			programs = wanted;
			install_perf();
		}
	}
	if (ret_old)
		*ret_old = old;
}

void kl_signal_change_ticks(const struct kl_signal_action *action, struct kl_signal_action *ret_old)
{
	if (action && owner != getpid())
		action = NULL;
	struct kl_signal_action wanted = action ? *action : (struct kl_signal_action){ 0 }, old;
	{
		KL_LOCKED();
		old = librarys;
		if (action)
			librarys = wanted;
	}
	if (ret_old)
		*ret_old = old;
}

bool kl_signal_is_handled(void)
{
	return is_function(programs.sa_handler) || read_action(KL_PERF_SIGNAL).handler != handle;
}

void kl_signal_retake_ticks(void)
{
	if (!kl_signal_has_ticks)
		return;
	KL_LOCKED();
	install_ticks();
}

void kl_signal_unblock(void)
{
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){ TICK_BIT }, NULL, sizeof(uint64_t));
}
