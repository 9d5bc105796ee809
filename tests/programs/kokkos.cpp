// Uses each kind of region that Kokkos reports.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

int main(int count, char **words)
{
	Kokkos::ScopeGuard guard(count, words);
	Kokkos::View<double *> field("field", 100), copy("copy", 100);
	Kokkos::Profiling::ProfilingSection section("section");
	double sum = 0;
	for (int step = 0; step < 2; step++) {
		section.start();
		Kokkos::Profiling::pushRegion("step");
		Kokkos::parallel_for("fill", 100, [=](int i) { field(i) = i; });
		section.stop();
		Kokkos::parallel_reduce("sum", 100, [=](int i, double &part) { part += field(i); }, sum);
		Kokkos::parallel_scan("scan", 100, [=](int i, double &part, bool) { part += field(i); });
		Kokkos::deep_copy(copy, field);
		Kokkos::Profiling::popRegion();
	}
	Kokkos::Profiling::markEvent("done");
	std::printf("%g\n", sum);
}
