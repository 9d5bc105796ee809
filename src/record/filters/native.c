// The filters for instrumented functions, by the symbols in their module's file. All of a module is
// judged when it is first met. That may be within the program's allocator, so nothing here uses it.
#include <elf.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <locale.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/map.h"
#include "record/filters/filters.h"
#include "record/lock.h"
#include "record/names.h"
#include "record/session.h"

enum verdict {
	UNKNOWN,
	HIDDEN,
	SHOWN,
};

struct judged_module {
	struct judged_module *next;
	uint32_t name;
	bool shows_nameless;
	struct kl_map verdicts; // By address.
};

struct plain_name {
	char text[1024]; // A longer one is cut.
	size_t length;
	size_t depth; // Of template arguments, which are left out.
};

static struct judged_module *_Atomic judged;

static void add_piece(const char *piece, size_t length, void *data)
{
	struct plain_name *name = data;
	for (const char *at = piece; at < piece + length; at++) {
		bool is_operator = *at == '<' && strstr(name->text, "operator");
		if (*at == '<' && !is_operator)
			name->depth++;
		else if (name->depth)
			name->depth -= *at == '>';
		else if (name->length + 1 < sizeof(name->text))
			name->text[name->length++] = *at;
	}
}

static bool passes(const char *symbol, const char *path)
{
	struct plain_name name = { 0 };
	if (!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, add_piece, &name)) {
		name = (struct plain_name){ 0 };
		add_piece(symbol, strcspn(symbol, "."), &name);
	}
	const char *slash = strrchr(path, '/');
	return kl_filters_pass(
		&(struct kl_filter_subject){ name.text, slash ? slash + 1 : path, path });
}

static bool is_within(const Elf64_Shdr *section, size_t file_bytes)
{
	return section->sh_size && section->sh_offset < file_bytes &&
	       section->sh_size <= file_bytes - section->sh_offset;
}

static void judge_table(struct judged_module *module, const char *path, const Elf64_Sym *symbol,
			size_t count, const char *texts, size_t text_bytes)
{
	// With this room, the map need not grow.
	struct kl_map *verdicts = &module->verdicts;
	for (verdicts->capacity = 8; verdicts->capacity < 2 * count;)
		verdicts->capacity *= 2;
	verdicts->slots = kl_memory_create(verdicts->capacity * sizeof(*verdicts->slots));
	for (; verdicts->slots && count; count--, symbol++)
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
		    symbol->st_name < text_bytes && !kl_map_get(verdicts, symbol->st_value))
			kl_map_set(verdicts, symbol->st_value,
				   passes(texts + symbol->st_name, path) ? SHOWN : HIDDEN);
}

// A stripped file has only the dynamic symbols.
static void judge_symbols(struct judged_module *module, const char *path, const char *file,
			  size_t file_bytes)
{
	const Elf64_Ehdr *head = (const void *)file;
	Elf64_Shdr list = { .sh_offset = head->e_shoff, .sh_size = head->e_shnum * sizeof(list) };
	if (memcmp(file, ELFMAG, SELFMAG) != 0 || !is_within(&list, file_bytes))
		return;
	const Elf64_Shdr *sections = (const void *)(file + head->e_shoff), *table = NULL;
	for (const Elf64_Shdr *at = sections; at < sections + head->e_shnum; at++)
		if (at->sh_type == SHT_SYMTAB || (at->sh_type == SHT_DYNSYM && !table))
			table = at;
	if (!table || table->sh_link >= head->e_shnum)
		return;
	const Elf64_Shdr *texts = &sections[table->sh_link];
	if (is_within(table, file_bytes) && is_within(texts, file_bytes) &&
	    !file[texts->sh_offset + texts->sh_size - 1])
		judge_table(module, path, (const void *)(file + table->sh_offset),
			    table->sh_size / sizeof(Elf64_Sym), file + texts->sh_offset,
			    texts->sh_size);
}

static struct judged_module *judge(uint32_t name, const char *path)
{
	struct judged_module *module = kl_memory_create(sizeof(*module));
	if (!module)
		return NULL;
	// In another locale fnmatch allocates. The C library has this one ready.
	locale_t programs = uselocale(newlocale(LC_ALL_MASK, "C", NULL));
	*module = (struct judged_module){ judged, name, passes("", path) };
	KL_SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	size_t size_bytes = fstat(fd, &status) ? 0 : (size_t)status.st_size;
	void *file = size_bytes < sizeof(Elf64_Ehdr)
			     ? MAP_FAILED
			     : mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);
	if (file != MAP_FAILED) {
		judge_symbols(module, path, file, size_bytes);
		munmap(file, size_bytes);
	}
	uselocale(programs);
	while (!atomic_compare_exchange_weak(&judged, &module->next, module))
		continue;
	return module;
}

bool kl_filters_pass_native(uint32_t name)
{
	struct kl_name_text place = kl_name_read(name), whole = place;
	whole.line = 0;
	uint32_t module_name = kl_name_intern(KL_NAME_MODULE, &whole);
	const struct judged_module *module = judged;
	while (module && module->name != module_name)
		module = module->next;
	if (!module && !(module = judge(module_name, place.file)))
		return true;
	enum verdict verdict = (enum verdict)kl_map_get(&module->verdicts, place.line);
	if (verdict == UNKNOWN)
		kl_session_note(KL_SOURCE_NATIVE, KL_STATUS_NOTE, place.file,
				" is stripped, so --include and --exclude cannot match all its "
				"functions");
	return verdict == UNKNOWN ? module->shows_nameless : verdict == SHOWN;
}
