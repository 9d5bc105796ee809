// AMD's GPUs, through sysfs. Each read of a file may be a message to the firmware, so hwmon's
// files are read only for what gpu_metrics lacks.
#include <fcntl.h>

#include "base/cleanup.h"
#include "sensors/gpu_metrics.h"
#include "sensors/sysfs.h"

enum {
	PATH_BYTES = 64,
	MAX_CHANNELS = 4, // Of one kind, in hwmon.
};

// A gauge's file is the first of these that the device has. One with a label is that of hwmon's
// channels which has this label.
static const struct file {
	enum kl_gauge gauge;
	const char *name, *label;
	double unit;
	bool is_in_hwmon, is_quick;
} files[] = {
	{ KL_GAUGE_POWER, "power1_input", NULL, 1e-6, true, true },
	{ KL_GAUGE_AVERAGE_POWER, "power1_average", NULL, 1e-6, true, true },
	{ KL_GAUGE_ENERGY, "energy1_input", NULL, 1e-6, true, true },
	{ KL_GAUGE_VOLTAGE, "in", "vddgfx", 1, true, true },
	{ KL_GAUGE_CLOCK, "freq", "sclk", 1e-6, true },
	{ KL_GAUGE_MEMORY_CLOCK, "freq", "mclk", 1e-6, true },
	{ KL_GAUGE_TEMPERATURE, "temp", "junction", 1e-3, true },
	{ KL_GAUGE_EDGE_TEMPERATURE, "temp", "edge", 1e-3, true },
	{ KL_GAUGE_MEMORY_TEMPERATURE, "temp", "mem", 1e-3, true },
	{ KL_GAUGE_FAN, "fan1_input", NULL, 1, true },
	{ KL_GAUGE_BUSY, "gpu_busy_percent", NULL, 1 },
	{ KL_GAUGE_MEMORY_BUSY, "mem_busy_percent", NULL, 1 },
	{ KL_GAUGE_MEMORY_USED, "mem_info_vram_used", NULL, 1 },
};

struct gpu {
	struct kl_meter meter;
	int directory;
	bool has_table;
	struct kl_residencies residencies;
	char paths[KL_COUNT(files)][PATH_BYTES]; // Empty for those that it lacks.
	double slow_values[KL_COUNT(files)];
	int kept[KL_COUNT(files) + 1]; // Of the quick files and, last, the table.
};

static void close_kept(struct gpu *gpu)
{
	for (size_t i = 0; i < KL_COUNT(gpu->kept); i++) {
		close_cleanup(&gpu->kept[i]);
		gpu->kept[i] = -1;
	}
}

static void read_gpu(struct kl_meter *meter, bool is_full, struct kl_gauges *gauges)
{
	struct gpu *gpu = (struct gpu *)meter;
	uint8_t table[KL_GPU_METRICS_MAX_BYTES];
	if (is_full)
		close_kept(gpu);
	ssize_t length =
		gpu->has_table ? kl_sysfs_reread(gpu->directory, "gpu_metrics",
						 &gpu->kept[KL_COUNT(files)], table, sizeof(table))
			       : 0;
	kl_gpu_metrics_decode(table, (size_t)KL_MAX(length, 0), &gpu->residencies, gauges);
	for (size_t i = 0; i < KL_COUNT(files); i++) {
		double *value = &gauges->values[files[i].gauge];
		if (!*gpu->paths[i] || !isnan(*value))
			continue;
		if (files[i].is_quick)
			gpu->slow_values[i] =
				files[i].unit *
				kl_sysfs_renumber(gpu->directory, gpu->paths[i], &gpu->kept[i]);
		else if (is_full)
			gpu->slow_values[i] =
				files[i].unit * kl_sysfs_number(gpu->directory, gpu->paths[i]);
		*value = gpu->slow_values[i];
	}
}

static void release_gpu(struct kl_meter *meter)
{
	close_kept((struct gpu *)meter);
	close(((struct gpu *)meter)->directory);
}

static void find_file(int directory, const char *hwmon, const struct file *file, char *ret)
{
	snprintf(ret, PATH_BYTES, "%s%s", file->is_in_hwmon ? hwmon : "", file->name);
	for (int channel = 0; file->label && channel < MAX_CHANNELS; channel++) {
		char label[16];
		snprintf(ret, PATH_BYTES, "%s%s%d_label", hwmon, file->name, channel);
		kl_sysfs_text(directory, ret, label, sizeof(label));
		if (!strcmp(label, file->label)) {
			snprintf(ret, PATH_BYTES, "%s%s%d_input", hwmon, file->name, channel);
			break;
		}
	}
	if (faccessat(directory, ret, F_OK, 0) || strstr(ret, "_label"))
		*ret = 0;
}

static void find_files(struct gpu *gpu)
{
	char hwmon[32] = "hwmon/";
	memset(gpu->kept, -1, sizeof(gpu->kept));
	int fd = openat(gpu->directory, "hwmon", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	KL_SCOPED(closedir) DIR *list = fd < 0 ? NULL : fdopendir(fd);
	for (const struct dirent *entry; list && (entry = readdir(list));)
		if (!strncmp(entry->d_name, "hwmon", strlen("hwmon")))
			snprintf(hwmon, sizeof(hwmon), "hwmon/%.16s/", entry->d_name);
	for (size_t i = 0; i < KL_COUNT(files); i++) {
		find_file(gpu->directory, hwmon, &files[i], gpu->paths[i]);
		gpu->slow_values[i] = NAN;
	}
	gpu->has_table = !faccessat(gpu->directory, "gpu_metrics", F_OK, 0);
}

// The partitions of one GPU are cards too, but have no address of their own.
static bool read_address(int directory, const struct kl_meters *meters, char *ret,
			 size_t size_bytes)
{
	static const char key[] = "PCI_SLOT_NAME=";
	char text[1024];
	kl_sysfs_text(directory, "vendor", text, sizeof(text));
	if (strcmp(text, "0x1002") != 0)
		return false;
	kl_sysfs_text(directory, "uevent", text, sizeof(text));
	const char *at = strstr(text, key);
	at = at ? at + strlen(key) : "";
	snprintf(ret, size_bytes, "%.*s", (int)strcspn(at, "\n"), at);
	kl_vec_each (meter, meters)
		if (*ret && !strcmp((*meter)->facts.address, ret))
			return false;
	return true;
}

struct kl_error *kl_amdgpu_find(struct kl_meters *meters)
{
	KL_SCOPED(kl_paths) struct kl_paths cards = { 0 };
	KL_TRY(kl_sysfs_list("class/drm/card[0-9]*/device", &cards));
	for (size_t i = 0; i < cards.count; i++) {
		KL_SCOPED(close)
		int directory = open(cards.items[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct kl_meter_facts *facts;
		char address[sizeof(facts->address)];
		if (directory < 0 || !read_address(directory, meters, address, sizeof(address)))
			continue;
		struct gpu *gpu = kl_meters_add(meters, sizeof(*gpu), "amdgpu");
		if (!gpu)
			return kl_error_nomem();
		gpu->directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
		gpu->meter.read = read_gpu;
		gpu->meter.release = release_gpu;
		facts = &gpu->meter.facts;
		memcpy(facts->address, address, sizeof(address));
		kl_sysfs_text(directory, "product_name", facts->name, sizeof(facts->name));
		if (!*facts->name)
			strcpy(facts->name, "AMD GPU");
		find_files(gpu);
	}
	return NULL;
}
