#include "stack/unwind.h"

#include "base/hash.h"
#include "stack/cfi.h"
#include "stack/machine.h"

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

bool kl_unwind_by_tables(struct kl_unwinder *unwinder, struct kl_registers *registers)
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
		registers->pc = kl_machine_strip(registers->pc);
		if (registers->values[KL_REGISTER_SP] == frame.sp && unwinder->count > 1)
			return false;
	}
	return false;
}
