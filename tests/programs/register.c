// Tells the real rocprofiler-register of a library, as HIP does when it starts.
#include <stdint.h>
#include <stdio.h>

int rocprofiler_register_library_api_table(const char *name, uint32_t (*import)(void),
					   uint32_t version, void **tables, uint64_t count,
					   uint64_t *ret_id);

static uint32_t get_version(void)
{
	return 70200;
}

int main(void)
{
	uint64_t table[8] = { sizeof(table) }, id;
	printf("%d\n", rocprofiler_register_library_api_table("hip", get_version, get_version(),
							      &(void *){ table }, 1, &id));
	return 0;
}
