// The line tables are those of CPython's Objects/lnotab_notes.txt for 3.10, and of its
// Objects/locations.md for later versions.
#include "stack/python_code.h"

#include "stack/cursor.h"

enum {
	TYPE_OFFSET = 8,
	LENGTH_OFFSET = 16, // Of a string, and of bytes.
	BYTES_OFFSET = 32,
	STATE_OFFSET = 32,
	STATE_COMPACT = 0x20,
	STATE_ASCII = 0x40,
	MAX_TABLE_BYTES = 1 << 22,
	MAX_CHARACTER_BYTES = 4,
	CUT_DOTS = 3,
};

const struct kl_python_layout *kl_python_layout(uint64_t minor_version)
{
	static const struct kl_python_layout layouts[] = {
#define KL_PYTHON(...) { __VA_ARGS__ },
#include "stack/python_layouts.def"
	};
	minor_version -= layouts->minor_version;
	return minor_version < KL_COUNT(layouts) ? &layouts[minor_version] : NULL;
}

static size_t encode(uint32_t character, char *out)
{
	// Lone surrogates stand for the bytes of a file name.
	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*out = (char)character;
		return 1;
	}
	size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
	for (size_t i = length - 1; i; i--, character >>= 6)
		out[i] = (char)(0x80 | (character & 0x3f));
	*out = (char)(0xff00 >> length | character);
	return length;
}

// Returns the length in UTF-8. A long string is cut, and ends in "...".
static size_t read_string(const struct kl_code_reader *reader, uintptr_t string, char *out)
{
	uintptr_t count = kl_peek_pointer(reader->peeker, string + LENGTH_OFFSET);
	uintptr_t state = kl_peek_pointer(reader->peeker, string + STATE_OFFSET);
	size_t unit = state >> 2 & 7, length = 0;
	struct kl_bytes bytes = { reader->peeker, string + reader->layout->text };
	if (!(state & STATE_ASCII) || !(state & STATE_COMPACT))
		bytes.at += reader->layout->minor_version < 12 ? 24 : 16;
	if (!(state & STATE_COMPACT))
		bytes.at = kl_peek_pointer(reader->peeker, bytes.at);
	for (; count && length + MAX_CHARACTER_BYTES + CUT_DOTS <= sizeof(reader->name) &&
	       !bytes.has_failed;
	     count--)
		length += encode((uint32_t)kl_bytes_unsigned(&bytes, unit), out + length);
	for (size_t dots = count ? CUT_DOTS : 0; dots; dots--)
		out[length++] = '.';
	return bytes.has_failed ? 0 : length;
}

static int64_t read_change(struct kl_bytes *bytes)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;
	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6)
		value |= (uint64_t)((byte = kl_bytes_next(bytes)) & 0x3f) << shift;
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// Returns the line's distance from the first. An instruction with no line gets the one before it.
static int64_t find_line(const struct kl_code_reader *reader, uintptr_t table, intptr_t offset)
{
	uintptr_t length = kl_peek_pointer(reader->peeker, table + LENGTH_OFFSET);
	struct kl_bytes bytes = { reader->peeker, table + BYTES_OFFSET };
	uintptr_t end = bytes.at + KL_MIN(length, MAX_TABLE_BYTES);
	int64_t line = 0;
	while (offset >= 0 && bytes.at < end && !bytes.has_failed) {
		intptr_t byte = kl_bytes_next(&bytes), form = byte >> 3 & 15;
		if (reader->layout->minor_version == 10) {
			int64_t change = (int64_t)kl_bytes_signed(&bytes, 1);
			line += change == INT8_MIN ? 0 : change;
			offset -= byte;
		} else if (byte & 0x80) {
			if (form >= 10 && form < 15)
				line += form < 13 ? form - 10 : read_change(&bytes);
			offset -= 2 * ((byte & 7) + 1);
		}
	}
	return line;
}

uint64_t kl_python_code_frame(struct kl_code_reader *reader, uintptr_t code, uintptr_t instruction)
{
	const struct kl_python_layout *layout = reader->layout;
	struct kl_peeker *peeker = reader->peeker;
	uintptr_t name = kl_peek_pointer(peeker, code + layout->name),
		  file = kl_peek_pointer(peeker, code + layout->file);
	struct kl_name_text text = { reader->name, reader->file };
	if (kl_peek_pointer(peeker, code + TYPE_OFFSET) != reader->code_type ||
	    !kl_peek(peeker, code + layout->first_line, &text.line, sizeof(text.line)))
		return 0;
	text.length = read_string(reader, name, reader->name);
	text.file_length = read_string(reader, file, reader->file);
	// From 3.13 on, a frame whose name and file are both "__init__" stands below a constructor.
	if (!text.length || (name == file && *reader->name == '_'))
		return KL_FRAME_NONE;
	intptr_t offset = layout->bytecode ? (intptr_t)(instruction - code - layout->bytecode)
					   : 2 * (intptr_t)(int32_t)instruction;
	int64_t line =
		text.line +
		find_line(reader, kl_peek_pointer(peeker, code + layout->line_table), offset);
	uint32_t id = reader->host->intern(reader->host->data, KL_NAME_PYTHON, &text);
	return id ? kl_frame(id, (uint32_t)KL_MAX(line, 0)) : KL_FRAME_UNKNOWN;
}
