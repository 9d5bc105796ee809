// The formats are those of the Linux Standard Base, chapter "Exception Frames", and of DWARF 5,
// section 6.4.
#include "stack/cfi.h"

#include <dwarf.h>

#include "stack/cursor.h"
#include "stack/expression.h"

enum {
	MAX_ENTRY_BYTES = 1 << 20,
	MAX_REMEMBERED = 2,
	OPERAND_MASK = 0x3f, // Of the instructions that have one in their first byte.
};

// An FDE, with what it takes from its CIE.
struct entry {
	struct kl_extent code;
	uintptr_t common, common_end, own, own_end; // The instructions.
	uint64_t code_unit, data_unit;
	uint8_t encoding;
	bool has_data, is_signal_frame;
};

struct machine {
	const struct entry *entry;
	struct kl_bytes bytes;
	uintptr_t location;
	struct kl_cfi_row *row, first, remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static uintptr_t read_pointer(struct kl_bytes *bytes, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? bytes->at : 0;
	uint8_t form = encoding & 7;
	bool is_signed = encoding & DW_EH_PE_signed;
	if (form == DW_EH_PE_uleb128)
		return base + kl_bytes_leb(bytes, is_signed);
	size_t size_bytes = form == DW_EH_PE_udata2 ? 2 : form == DW_EH_PE_udata4 ? 4 : 8;
	return base + (is_signed ? kl_bytes_signed : kl_bytes_unsigned)(bytes, size_bytes);
}

static uintptr_t read_end(struct kl_bytes *bytes)
{
	uint64_t length = kl_bytes_unsigned(bytes, 4);
	bytes->has_failed |= length > MAX_ENTRY_BYTES;
	return bytes->at + length;
}

static bool read_common(struct kl_peeker *peeker, uintptr_t address, struct entry *entry)
{
	struct kl_bytes bytes = { peeker, address };
	entry->common_end = read_end(&bytes);
	bytes.has_failed |= kl_bytes_unsigned(&bytes, 4) != 0;
	uint8_t version = kl_bytes_next(&bytes);
	struct kl_bytes letters = bytes;
	while (kl_bytes_next(&bytes) && bytes.at < entry->common_end)
		continue;
	entry->code_unit = kl_bytes_leb(&bytes, false);
	entry->data_unit = kl_bytes_leb(&bytes, true);
	uint64_t column = version == 1 ? kl_bytes_next(&bytes) : kl_bytes_leb(&bytes, false);
	entry->has_data = kl_bytes_next(&letters) == 'z';
	uint64_t data_bytes = entry->has_data ? kl_bytes_leb(&bytes, false) : 0;
	entry->common = bytes.at + data_bytes;
	for (uint8_t letter; entry->has_data && letters.at < entry->common_end &&
			     (letter = kl_bytes_next(&letters));) {
		entry->is_signal_frame |= letter == 'S';
		if (letter == 'R')
			entry->encoding = kl_bytes_next(&bytes);
		else if (letter == 'P')
			read_pointer(&bytes, kl_bytes_next(&bytes));
		else if (letter == 'L')
			bytes.at++;
	}
	return !bytes.has_failed && column == KL_REGISTER_RETURN;
}

// Returns the address of the last FDE that starts at or before the address, or 0.
static uintptr_t search(struct kl_peeker *peeker, uintptr_t table, uintptr_t address)
{
	struct kl_bytes bytes = { peeker, table };
	uint8_t version = kl_bytes_next(&bytes), frames_form = kl_bytes_next(&bytes),
		count_form = kl_bytes_next(&bytes), pair_form = kl_bytes_next(&bytes);
	// Every linker writes this form.
	if (version != 1 || pair_form != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;
	read_pointer(&bytes, frames_form);
	uintptr_t found = 0;
	for (size_t low = 0, high = read_pointer(&bytes, count_form); low < high;) {
		size_t middle = low + (high - low) / 2;
		int32_t pair[2];
		if (!kl_peek(peeker, bytes.at + middle * sizeof(pair), pair, sizeof(pair)))
			return 0;
		if (table + (uintptr_t)pair[0] > address) {
			high = middle;
		} else {
			found = table + (uintptr_t)pair[1];
			low = middle + 1;
		}
	}
	return found;
}

static bool find_entry(struct kl_peeker *peeker, uintptr_t table, uintptr_t address,
		       struct entry *ret)
{
	struct kl_bytes bytes = { peeker, table ? search(peeker, table, address) : 0 };
	if (!bytes.at)
		return false;
	*ret = (struct entry){ .own_end = read_end(&bytes) };
	uintptr_t here = bytes.at;
	if (!read_common(peeker, here - kl_bytes_unsigned(&bytes, 4), ret))
		return false;
	ret->code.start = read_pointer(&bytes, ret->encoding);
	ret->code.size_bytes = read_pointer(&bytes, ret->encoding & 0x0f);
	uint64_t data_bytes = ret->has_data ? kl_bytes_leb(&bytes, false) : 0;
	ret->own = bytes.at + data_bytes;
	return !bytes.has_failed && kl_extent_has(ret->code, address, 1);
}

uintptr_t kl_cfi_function(struct kl_peeker *peeker, uintptr_t table, uintptr_t address)
{
	struct entry entry;
	return find_entry(peeker, table, address, &entry) ? entry.code.start : 0;
}

// The rules of vector registers are of no use here.
static void set_rule(struct machine *machine, uint64_t number, enum kl_rule_kind kind,
		     uint64_t value)
{
	if (number >= KL_REGISTER_COUNT)
		return;
	machine->row->kinds[number] = (uint8_t)kind;
	machine->row->values[number] = (int32_t)value;
}

static void restore_rule(struct machine *machine, uint64_t number)
{
	if (number < KL_REGISTER_COUNT)
		set_rule(machine, number, machine->first.kinds[number],
			 (uint64_t)machine->first.values[number]);
}

static uint64_t read_distance(struct machine *machine, bool is_signed)
{
	return kl_bytes_leb(&machine->bytes, is_signed) * machine->entry->data_unit;
}

static uint64_t skip_expression(struct machine *machine)
{
	uint64_t place = machine->bytes.at - machine->row->origin;
	uint64_t length = kl_bytes_leb(&machine->bytes, false);
	machine->bytes.has_failed |= length > MAX_ENTRY_BYTES;
	machine->bytes.at += length;
	return place;
}

// The instructions whose first operand is a register.
static void change_register(struct machine *machine, uint8_t code)
{
	struct kl_cfi_row *row = machine->row;
	uint64_t number = kl_bytes_leb(&machine->bytes, false);
	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_rule(machine, number, KL_RULE_OFFSET,
			 read_distance(machine, code == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_rule(machine, number, KL_RULE_VALUE_OFFSET,
			 read_distance(machine, code == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_restore_extended:
		restore_rule(machine, number);
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_rule(machine, number,
			 code == DW_CFA_undefined ? KL_RULE_UNDEFINED : KL_RULE_SAME, 0);
		break;
	case DW_CFA_register:
		set_rule(machine, number, KL_RULE_REGISTER, kl_bytes_leb(&machine->bytes, false));
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_rule(machine, number,
			 code == DW_CFA_expression ? KL_RULE_EXPRESSION : KL_RULE_VALUE_EXPRESSION,
			 skip_expression(machine));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		row->cfa_value =
			(int32_t)(code == DW_CFA_def_cfa ? kl_bytes_leb(&machine->bytes, false)
							 : read_distance(machine, true));
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_register:
		row->cfa_register = (uint8_t)KL_MIN(number, KL_REGISTER_COUNT);
		row->has_cfa_expression = false;
		break;
	default:
		machine->bytes.has_failed = true;
	}
}

static void change_state(struct machine *machine, bool is_remembering)
{
	if (machine->remembered_count == (is_remembering ? MAX_REMEMBERED : 0))
		machine->bytes.has_failed = true;
	else if (is_remembering)
		machine->remembered[machine->remembered_count++] = *machine->row;
	else
		*machine->row = machine->remembered[--machine->remembered_count];
}

static void execute(struct machine *machine)
{
	struct kl_bytes *bytes = &machine->bytes;
	struct kl_cfi_row *row = machine->row;
	uint8_t code = kl_bytes_next(bytes), operand = code & OPERAND_MASK;
	switch (code > OPERAND_MASK ? code - operand : code) {
	case DW_CFA_advance_loc:
		machine->location += operand * machine->entry->code_unit;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location +=
			kl_bytes_unsigned(bytes, (size_t)1 << (code - DW_CFA_advance_loc1)) *
			machine->entry->code_unit;
		break;
	case DW_CFA_set_loc:
		machine->location = read_pointer(bytes, machine->entry->encoding);
		break;
	case DW_CFA_offset:
		set_rule(machine, operand, KL_RULE_OFFSET, read_distance(machine, false));
		break;
	case DW_CFA_restore:
		restore_rule(machine, operand);
		break;
	case DW_CFA_remember_state:
	case DW_CFA_restore_state:
		change_state(machine, code == DW_CFA_remember_state);
		break;
	case DW_CFA_def_cfa_offset:
		row->cfa_value = (int32_t)kl_bytes_leb(bytes, false);
		break;
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_value = (int32_t)read_distance(machine, true);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa_expression = (int32_t)skip_expression(machine);
		row->has_cfa_expression = true;
		break;
	case DW_CFA_GNU_args_size:
		kl_bytes_leb(bytes, false);
		break;
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: // On AArch64, it marks a signed return address.
		break;
	default:
		change_register(machine, code);
	}
}

static void run(struct machine *machine, uintptr_t start, uintptr_t end, uintptr_t address)
{
	for (machine->bytes.at = start;
	     machine->bytes.at < end && machine->location <= address && !machine->bytes.has_failed;)
		execute(machine);
}

bool kl_cfi_find_row(struct kl_peeker *peeker, uintptr_t table, uintptr_t address,
		     struct kl_cfi_row *ret)
{
	struct entry entry;
	if (!find_entry(peeker, table, address, &entry))
		return false;
	*ret = (struct kl_cfi_row){ entry.own, entry.is_signal_frame };
	struct machine machine = { &entry, { peeker }, entry.code.start, ret };
	run(&machine, entry.common, entry.common_end, address);
	machine.first = *ret;
	run(&machine, entry.own, entry.own_end, address);
	return !machine.bytes.has_failed;
}

bool kl_cfi_apply(struct kl_peeker *peeker, const struct kl_cfi_row *row,
		  struct kl_registers *registers)
{
	const struct kl_registers inner = *registers;
	uintptr_t cfa;
	if (row->has_cfa_expression
		    ? !kl_expression_evaluate(peeker, &inner,
					      row->origin + (uintptr_t)row->cfa_expression, 0, &cfa)
		    : !kl_register_read(&inner, peeker, row->cfa_register, &cfa))
		return false;
	cfa += row->has_cfa_expression ? 0 : (uintptr_t)row->cfa_value;
	registers->known &= KL_KEPT_REGISTERS;
	kl_register_set(registers, KL_REGISTER_SP, cfa, false);
	for (unsigned number = 0; number < KL_REGISTER_COUNT; number++) {
		enum kl_rule_kind kind = row->kinds[number];
		uintptr_t operand = (uintptr_t)row->values[number], value = cfa + operand;
		if (kind == KL_RULE_SAME)
			continue;
		if (kind == KL_RULE_UNDEFINED ||
		    (kind == KL_RULE_REGISTER &&
		     !kl_register_read(&inner, peeker, operand, &value)) ||
		    (kind >= KL_RULE_EXPRESSION &&
		     !kl_expression_evaluate(peeker, &inner, row->origin + operand, cfa, &value)))
			registers->known &= ~(1U << number);
		else
			kl_register_set(registers, number, value,
					kind == KL_RULE_OFFSET || kind == KL_RULE_EXPRESSION);
	}
	if (!kl_register_read(registers, peeker, KL_REGISTER_SP, &cfa))
		return false;
	kl_register_set(registers, KL_REGISTER_SP, cfa, false);
	return true;
}
