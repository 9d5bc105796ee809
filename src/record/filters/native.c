// The filters for instrumented functions, by the symbols in their module's file. All of a module is
// judged when it is first met, which is seldom within an allocator or a signal handler.
#include <elf.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "record/filters/filters.h"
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
	struct kl_buffer text;
	size_t depth; // Of template arguments, which are left out.
};

static struct judged_module *_Atomic judged;

static void add_piece(const char *piece, size_t length, void *data)
{
	struct plain_name *name = data;
	for (const char *at = piece; at < piece + length; at++) {
		bool is_operator = *at == '<' && strstr(kl_buffer_text(&name->text), "operator");
		if (*at == '<' && !is_operator)
			name->depth++;
		else if (!name->depth)
			kl_buffer_add_byte(&name->text, *at);
		else if (*at == '>')
			name->depth--;
	}
}

static bool passes(const char *symbol, const char *path)
{
	struct plain_name name = { 0 };
	if (!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, add_piece, &name)) {
		name.text.count = 0;
		kl_buffer_add(&name.text, symbol, strcspn(symbol, "."));
	}
	const char *slash = strrchr(path, '/');
	bool result = kl_filters_pass(&(struct kl_filter_subject){
		kl_buffer_text(&name.text), slash ? slash + 1 : path, path });
	kl_buffer_cleanup(&name.text);
	return result;
}

static bool is_within(const Elf64_Shdr *section, size_t file_bytes)
{
	return section->sh_size && section->sh_offset < file_bytes &&
	       section->sh_size <= file_bytes - section->sh_offset;
}

static void judge_symbols(struct judged_module *module, const char *path, const char *file,
			  size_t file_bytes)
{
	const Elf64_Ehdr *head = (const void *)file;
	Elf64_Shdr list = { .sh_offset = head->e_shoff, .sh_size = head->e_shnum * sizeof(list) };
	if (memcmp(file, ELFMAG, SELFMAG) != 0 || !is_within(&list, file_bytes))
		return;
	const Elf64_Shdr *sections = (const void *)(file + head->e_shoff);
	for (const Elf64_Shdr *table = sections; table < sections + head->e_shnum; table++) {
		const Elf64_Shdr *texts = &sections[table->sh_link % head->e_shnum];
		if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
		    !is_within(table, file_bytes) || !is_within(texts, file_bytes) ||
		    file[texts->sh_offset + texts->sh_size - 1])
			continue;
		const Elf64_Sym *symbol = (const void *)(file + table->sh_offset);
		for (size_t left = table->sh_size / sizeof(*symbol); left; left--, symbol++)
			if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
			    symbol->st_name < texts->sh_size &&
			    !kl_map_get(&module->verdicts, symbol->st_value))
				kl_map_set(&module->verdicts, symbol->st_value,
					   passes(file + texts->sh_offset + symbol->st_name, path)
						   ? SHOWN
						   : HIDDEN);
	}
}

static struct judged_module *judge(uint32_t name, const char *path)
{
	struct judged_module *module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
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
