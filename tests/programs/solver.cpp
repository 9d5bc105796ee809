// For -finstrument-functions. The argument chooses what it does.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

namespace grid
{
template <typename T> struct Solver {
	T value;
	void relax(int times)
	{
		while (times--)
			step();
	}
	void step()
	{
		value += 1;
	}
};
} // namespace grid

static long fib(long n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void *solve(void *unused)
{
	grid::Solver<double> solver = { 0 };
	solver.relax(5);
	return unused;
}

static jmp_buf escape;

static void leave(bool jumps)
{
	if (jumps)
		longjmp(escape, 1);
	throw 1;
}

static void middle(bool jumps)
{
	leave(jumps);
}

static void survive()
{
	if (!setjmp(escape))
		middle(true);
}

static void recover()
{
	try {
		middle(false);
	} catch (int) {
	}
}

static void die()
{
	raise(SIGKILL);
}

int main(int, char **words)
{
	if (!strcmp(words[1], "fib"))
		return !fib(atol(words[2]));
	if (!strcmp(words[1], "die"))
		die();
	if (!strcmp(words[1], "leave")) {
		survive();
		recover();
		return fib(1) != 1;
	}
	pthread_t thread;
	pthread_create(&thread, NULL, solve, NULL);
	solve(NULL);
	return pthread_join(thread, NULL) || fib(3) != 2;
}
