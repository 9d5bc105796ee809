#include "record/sample/signal.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/lock.h"

#define OWN_BIT (UINT64_C(1) << (KL_SAMPLE_SIGNAL - 1))

_Atomic bool kl_signal_is_taken;
KL_FAST_TLS bool kl_signal_is_changing;

static kl_signal_taker *taker;
static struct sigaction programs;
static pid_t owner;

static struct sigaction read_programs(void)
{
	KL_LOCKED();
	return programs;
}

static KL_NOINLINE void pass_on(siginfo_t *info, ucontext_t *context)
{
	struct sigaction action = read_programs();
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
		return;
	if (action.sa_flags & (int)SA_RESETHAND)
		kl_signal_change(&(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	uint64_t mask = *(uint64_t *)&action.sa_mask | *(uint64_t *)&context->uc_sigmask | OWN_BIT;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(KL_SAMPLE_SIGNAL, info, context);
	else
		action.sa_handler(KL_SAMPLE_SIGNAL);
}

static void handle(int number KL_UNUSED, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	bool is_own = taker(info, context);
	errno = saved_errno;
	if (!is_own)
		pass_on(info, context);
}

// The sampler's signals interrupt no system call, so the program's choice of restarting stands.
// So does its choice of stack: Go requires the alternate one, and another program's may be small.
static void install(struct sigaction *ret_old)
{
	bool has_handler = programs.sa_handler != SIG_DFL && programs.sa_handler != SIG_IGN;
	struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
	action.sa_flags |= has_handler ? programs.sa_flags & (SA_RESTART | SA_ONSTACK) : SA_RESTART;
	sigfillset(&action.sa_mask);
	kl_signal_is_changing = true;
	sigaction(KL_SAMPLE_SIGNAL, &action, ret_old);
	kl_signal_is_changing = false;
}

void kl_signal_take(kl_signal_taker *new_taker)
{
	owner = getpid();
	if (kl_signal_is_taken)
		return;
	taker = new_taker;
	install(&programs);
	install(NULL);
	kl_signal_is_taken = true;
}

void kl_signal_change(const struct sigaction *action, struct sigaction *ret_old)
{
	// The child of a vfork shares this memory, and may reset all its signals.
	if (action && owner != getpid())
		action = NULL;
	struct sigaction wanted = action ? *action : (struct sigaction){ 0 }, old;
	{
		KL_LOCKED();
		old = programs;
		if (action) {
			programs = wanted;
			install(NULL);
		}
	}
	if (ret_old)
		*ret_old = old;
}

void kl_signal_unblock(void)
{
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){ OWN_BIT }, NULL, sizeof(uint64_t));
}
