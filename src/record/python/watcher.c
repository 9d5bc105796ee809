#include "record/python/watcher.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "base/thread.h"
#include "record/sandbox.h"
#include "record/session.h"

static struct {
	pthread_t thread;
	pid_t process; // In which the thread is yet to be joined; or 0.
	_Atomic pid_t tid;
	_Atomic bool must_end;
	bool is_waiting, is_stopping, is_forbidden; // The GIL guards these.
	void (*on_start)(void);
} watcher;

static void *watch(void *unused)
{
	watcher.tid = kl_thread_id();
	pthread_setname_np(pthread_self(), "kernlight");
	for (bool is_done = false; !is_done && !watcher.must_end;) {
		if (!kl_session_await_start())
			continue;
		PyGILState_STATE state = PyGILState_Ensure();
		// The recording may have stopped again before the GIL was free.
		is_done = kl_session_is_recording() || !kl_session_is_open();
		if (is_done && !watcher.must_end) {
			watcher.on_start();
			watcher.is_waiting = false;
			kl_session_set_watched(false);
		}
		PyGILState_Release(state);
	}
	return unused;
}

void kl_watcher_start(void (*on_start)(void))
{
	if (watcher.is_forbidden || !kl_sandbox_allows(KL_CALLS_BASIC) || watcher.is_stopping ||
	    (watcher.is_waiting && watcher.process == getpid()))
		return;
	// The last one has done its work, and needs the GIL no more.
	if (watcher.process == getpid())
		pthread_join(watcher.thread, NULL);
	watcher.on_start = on_start;
	watcher.must_end = false;
	watcher.is_waiting =
		kl_sandbox_allows(KL_CALLS_THREAD) && kl_start_thread(&watcher.thread, watch, NULL);
	watcher.process = watcher.is_waiting ? getpid() : 0;
	kl_session_set_watched(watcher.is_waiting);
	if (!watcher.is_waiting)
		kl_session_note(KL_SOURCE_PYTHON, KL_STATUS_INCOMPLETE, "",
				"a paused process could start no thread, so only its own "
				"kernlight.start resumes the recording of its Python calls");
}

static bool is_main_thread(void)
{
	return kl_thread_id() == getpid();
}

bool kl_watcher_stop(void)
{
	if (!watcher.process || watcher.process != getpid() || !is_main_thread())
		return false;
	// Other threads run while this one waits.
	watcher.is_stopping = true;
	watcher.process = 0;
	watcher.must_end = true;
	PyThreadState *state = PyEval_SaveThread();
	while (pthread_tryjoin_np(watcher.thread, NULL)) {
		kl_session_wake_watchers();
		usleep(100);
	}
	// The kernel counts a thread for a moment longer than a join waits.
	while (!syscall(SYS_tgkill, getpid(), watcher.tid, 0))
		sched_yield();
	PyEval_RestoreThread(state);
	watcher.is_waiting = watcher.is_stopping = false;
	kl_session_set_watched(false);
	return true;
}

bool kl_watcher_may_exist(void)
{
	return watcher.process && watcher.process == getpid() && is_main_thread();
}

void kl_watcher_forbid(void)
{
	watcher.is_forbidden = true;
	kl_watcher_stop();
	// On another thread, it is only told to go.
	watcher.must_end = true;
}

static void dismiss(void *unused KL_UNUSED)
{
	watcher.must_end = true;
	kl_session_wake_watchers();
}

// A child that was forked from a thread ends when that thread does, with no exit handlers. The
// watcher must not keep it alive.
void kl_watcher_enter_child(void)
{
	static pthread_key_t key;
	static bool has_key;
	watcher.is_stopping = false;
	has_key = has_key || !pthread_key_create(&key, dismiss);
	if (has_key)
		pthread_setspecific(key, &key);
}
