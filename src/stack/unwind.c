#include "stack/unwind.h"

#include "base/hash.h"
#include "stack/cfi.h"

enum {
	// OpenBLAS keeps up to 40 KiB in a frame.
	MAX_SEARCH_BYTES = 64 * 1024,
	MAX_TRIALS = 24,
	MAX_SKIPPED_SEARCHES = 256,
};

enum shape {
	PLAIN,
	COMPLEX, // It is worked out each time.
	OUTERMOST,
	MISSING,
};

// A row in the form that nearly all have.
union rule {
	struct {
		uint32_t serial; // Of the module.
		int32_t cfa_offset;
		uint8_t shape, cfa_register;
		int16_t offsets[KL_KEPT_COUNT]; // 0 for a register that keeps its value.
	};
	uint64_t words[KL_RULE_WORDS];
};
_Static_assert(sizeof(union rule) == KL_RULE_WORDS * sizeof(uint64_t), "layout");

static enum shape abridge(const struct kl_cfi_row *row, union rule *rule)
{
	if (row->kinds[KL_REGISTER_RETURN] == KL_RULE_UNDEFINED)
		return OUTERMOST;
	if (row->has_cfa_expression || row->is_signal_frame ||
	    row->kinds[KL_REGISTER_SP] != KL_RULE_SAME)
		return COMPLEX;
	rule->cfa_register = row->cfa_register;
	rule->cfa_offset = row->cfa_value;
	int16_t *offset = rule->offsets;
	for (unsigned rest = KL_KEPT_REGISTERS; rest; rest &= rest - 1, offset++) {
		int number = __builtin_ctz(rest);
		*offset = (int16_t)row->values[number];
		if (row->kinds[number] != KL_RULE_SAME &&
		    (row->kinds[number] != KL_RULE_OFFSET || !*offset ||
		     *offset != row->values[number]))
			return COMPLEX;
	}
	return PLAIN;
}

// Threads write the cache with no lock. A torn entry fails this check.
static uint64_t check_of(const union rule *rule, uintptr_t address)
{
	for (size_t i = 0; i < KL_RULE_WORDS; i++)
		address = (address << 21 | address >> 43) + rule->words[i];
	return address;
}

static KL_NOINLINE void work_out(struct kl_peeker *peeker, const struct kl_module *module,
				 uintptr_t address, union rule *ret)
{
	struct kl_cfi_row row;
	*ret = (union rule){ .words = { 0 } };
	ret->serial = module->serial;
	if (kl_cfi_find_row(peeker, module->table, address, &row))
		ret->shape = (uint8_t)abridge(&row, ret);
	else // The loader's entry point has no information.
		ret->shape = module->role == KL_ROLE_LOADER ? OUTERMOST : MISSING;
}

static const struct kl_module *find_rule(struct kl_unwinder *unwinder, uintptr_t address,
					 bool is_sure, union rule *ret)
{
	const struct kl_module_view *view = &unwinder->view;
	__auto_type cached = &unwinder->rules->all[kl_hash_word(address) % KL_CACHED_RULES];
	for (size_t i = 0; i < KL_RULE_WORDS; i++)
		ret->words[i] = atomic_load_explicit(&cached->words[i], memory_order_relaxed);
	struct kl_module *module = &view->modules->all[ret->serial % KL_MAX_MODULES];
	if (kl_likely(cached->check == check_of(ret, address) && ret->serial &&
		      module->serial == ret->serial && kl_module_check(view, module)))
		return module;

	if (!(module = kl_modules_find(view, address, is_sure)))
		return NULL;
	work_out(view->peeker, module, address, ret);
	if (!module->mark_address)
		return module;
	for (size_t i = 0; i < KL_RULE_WORDS; i++)
		atomic_store_explicit(&cached->words[i], ret->words[i], memory_order_relaxed);
	atomic_store_explicit(&cached->check, check_of(ret, address), memory_order_relaxed);
	return module;
}

static KL_NOINLINE bool step_slowly(struct kl_peeker *peeker, const struct kl_native_frame *frame,
				    struct kl_registers *registers)
{
	struct kl_cfi_row row;
	if (!kl_cfi_find_row(peeker, frame->module->table, frame->address, &row))
		return false;
	registers->is_exact = row.is_signal_frame;
	return kl_cfi_apply(peeker, &row, registers);
}

static bool step_plainly(struct kl_peeker *peeker, const union rule *rule,
			 struct kl_registers *registers)
{
	uintptr_t cfa;
	if (!kl_register_read(registers, peeker, rule->cfa_register, &cfa))
		return false;
	cfa += (uintptr_t)rule->cfa_offset;
	registers->is_exact = false;
	registers->known &= KL_KEPT_REGISTERS;
	kl_register_set(registers, KL_REGISTER_SP, cfa, false);
	const int16_t *offset = rule->offsets;
#pragma GCC unroll 12
	for (unsigned rest = KL_KEPT_REGISTERS; rest; rest &= rest - 1, offset++)
		if (*offset)
			kl_register_set(registers, (unsigned)__builtin_ctz(rest),
					cfa + (uintptr_t)*offset, true);
	return true;
}

// AArch64 signs a return address in the bits above.
static uintptr_t strip(uintptr_t address)
{
#if defined(__aarch64__)
	address &= (UINT64_C(1) << 48) - 1;
#endif
	return address;
}

// Adds frames for as long as the tables lead on. Returns whether they led to the root.
static bool walk(struct kl_unwinder *unwinder, struct kl_registers *registers)
{
	struct kl_peeker *peeker = unwinder->view.peeker;
	while (unwinder->count < KL_MAX_FRAMES) {
		union rule rule;
		struct kl_native_frame frame = { registers->pc - !registers->is_exact,
						 registers->values[KL_REGISTER_SP] };
		frame.module = find_rule(unwinder, frame.address, !unwinder->count, &rule);
		if (frame.module || !unwinder->count)
			unwinder->frames[unwinder->count++] = frame;
		if (!frame.module || rule.shape >= OUTERMOST)
			return frame.module && rule.shape == OUTERMOST;
		if (!(rule.shape == PLAIN ? step_plainly(peeker, &rule, registers)
					  : step_slowly(peeker, &frame, registers)) ||
		    !kl_register_read(registers, peeker, KL_REGISTER_RETURN, &registers->pc))
			return false;
		registers->pc = strip(registers->pc);
		if (registers->values[KL_REGISTER_SP] == frame.sp && unwinder->count > 1)
			return false;
	}
	return false;
}

// Whether a call lies before the address. Sets *ret_target to what it calls, if that is plain.
static bool follows_call(struct kl_peeker *peeker, uintptr_t address, uintptr_t *ret_target)
{
	*ret_target = 0;
#if defined(__x86_64__)
	uint8_t code[8], *end = code + sizeof(code);
	if (!kl_peek(peeker, address - sizeof(code), code, sizeof(code)))
		return false;
	static const uint8_t indirect_lengths[] = { 2, 3, 4, 6, 7 };
	for (size_t i = 0; i < KL_COUNT(indirect_lengths); i++)
		if (end[-indirect_lengths[i]] == 0xff &&
		    (end[1 - indirect_lengths[i]] & 0x38) == 0x10)
			return true;
	int32_t distance;
	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	uintptr_t target = address + (uintptr_t)distance;
	if (end[-5] != 0xe8 || !kl_peek(peeker, target, code, sizeof(code)))
		return false;
	// An entry of the PLT is an indirect jump, perhaps after endbr64 and a prefix.
	const uint8_t *first = code + (memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4);
	first += *first == 0xf2;
	*ret_target = first[0] == 0xff && first[1] == 0x25 ? 0 : target;
	return true;
#else
	uint32_t code;
	return kl_peek(peeker, address - sizeof(code), &code, sizeof(code)) &&
	       (code >> 26 == 0x25 || (code & 0xfffffc1f) == 0xd63f0000);
#endif
}

// A stack is full of the return addresses of calls that have ended. Leaving out a true frame is
// better than adding one of those.
static bool may_return_to(struct kl_unwinder *unwinder, const struct kl_native_frame *callee,
			  uintptr_t address)
{
	struct kl_peeker *peeker = unwinder->view.peeker;
	uintptr_t target;
	// Most words are small numbers or floating point.
	if (address < KL_PEEK_PAGE_BYTES || address >> 48 ||
	    !kl_modules_recall(&unwinder->view, address) || !follows_call(peeker, address, &target))
		return false;
	const struct kl_module *module = callee->module;
	return !target || (module && kl_extent_has(module->code, target, 1) &&
			   kl_cfi_function(peeker, module->table, target) ==
				   kl_cfi_function(peeker, module->table, callee->address));
}

// Goes on from a return address. If the callee keeps a frame pointer, its caller's lies below that.
static bool try_place(struct kl_unwinder *unwinder, uintptr_t place, size_t *trials)
{
	size_t count = unwinder->count;
	struct kl_registers registers;
	registers.pc = strip(kl_peek_pointer(unwinder->view.peeker, place));
	if (!may_return_to(unwinder, &unwinder->frames[count - 1], registers.pc))
		return false;
	++*trials;
	registers.is_exact = false;
	registers.known = registers.stored = 0;
	kl_register_set(&registers, KL_REGISTER_SP, place + sizeof(place), false);
	kl_register_set(&registers, KL_REGISTER_FP, place - sizeof(place), true);
	if (walk(unwinder, &registers))
		return true;
	unwinder->count = count;
	return false;
}

static bool search(struct kl_unwinder *unwinder)
{
	uintptr_t sp = unwinder->frames[unwinder->count - 1].sp & -sizeof(sp), word;
	size_t trials = 0;
	// For a large frame that is met again and again.
	if (sp == unwinder->searched_sp && unwinder->found_place - sp > KL_PEEK_PAGE_BYTES &&
	    try_place(unwinder, unwinder->found_place, &trials))
		return true;
	for (uintptr_t place = sp; place < sp + MAX_SEARCH_BYTES && trials < MAX_TRIALS &&
				   kl_peek_word(unwinder->view.peeker, place, &word);
	     place += sizeof(place))
		if (try_place(unwinder, place, &trials)) {
			unwinder->searched_sp = sp;
			unwinder->found_place = place;
			return true;
		}
	return false;
}

void kl_unwind(struct kl_unwinder *unwinder, const struct kl_registers *registers)
{
	struct kl_registers current = *registers;
	unwinder->count = 0;
	unwinder->was_guessed = false;
	unwinder->has_root = walk(unwinder, &current);
	if (unwinder->has_root || unwinder->count == KL_MAX_FRAMES)
		return;
	// The stack of a fiber has no root to find.
	if (unwinder->skipped_searches++ < unwinder->failed_searches / 8 * 8)
		return;
	unwinder->skipped_searches = 0;
	unwinder->has_root = unwinder->was_guessed = search(unwinder);
	unwinder->failed_searches =
		unwinder->has_root ? 0
				   : KL_MIN(unwinder->failed_searches + 1, MAX_SKIPPED_SEARCHES);
}
