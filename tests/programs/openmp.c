// Runs three parallel regions on three threads, with a barrier inside and a wait after each. With
// an argument, it runs one within another.
#include <stdio.h>
#include <unistd.h>

static __attribute__((noinline)) int relax(void)
{
	int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
	{
#pragma omp for
		for (int i = 0; i < 3; i++)
			sum += i;
		usleep(20000);
	}
	return sum;
}

static int nest(void)
{
#pragma omp parallel num_threads(1)
#pragma omp parallel num_threads(1)
	usleep(1);
	return 0;
}

int main(int count, char **words)
{
	if (count > 1 && *words[1])
		return nest();
	for (int i = 0; i < 3; i++) {
		printf("%d\n", relax());
		usleep(300000);
	}
	return 0;
}
