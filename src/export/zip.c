// The layout is that of PKWARE's APPNOTE, section 4.3, with a data descriptor after each entry.
#include "export/zip.h"

enum {
	VERSION = 20,
	HAS_DESCRIPTOR = 8,
	FIRST_DATE = 1 << 5 | 1, // 1 January 1980, so that the same rows give the same bytes.
};

// Appends a little-endian number for each digit of `widths`.
static void add_fields(struct kl_buffer *out, const char *widths, const uint64_t *values)
{
	for (; *widths; widths++, values++)
		for (int byte = 0; byte < *widths - '0'; byte++)
			kl_buffer_add_byte(out, (int)(*values >> 8 * byte & 0xff));
}

#define ADD_FIELDS(out, widths, ...) add_fields(out, widths, (const uint64_t[]){ __VA_ARGS__ })

static struct kl_error *put(struct kl_zip *zip, const void *bytes, size_t length)
{
	zip->offset += length;
	if (zip->offset >= UINT32_MAX || zip->stream.total_in >= UINT32_MAX)
		return kl_error_new(KL_ERR_IO, "the workbook would pass 4 GiB; use --format csv");
	return fwrite(bytes, 1, length, zip->out) < length
		       ? kl_error_errno("cannot write the workbook")
		       : NULL;
}

static struct kl_error *put_buffer(struct kl_zip *zip, struct kl_buffer *buffer)
{
	return buffer->failed ? kl_error_nomem() : put(zip, kl_buffer_text(buffer), buffer->count);
}

static struct kl_error *pack(struct kl_zip *zip, int flush)
{
	do {
		unsigned char block[1 << 14];
		zip->stream.next_out = block;
		zip->stream.avail_out = sizeof(block);
		deflate(&zip->stream, flush);
		zip->stream.next_out = NULL;
		KL_TRY(put(zip, block, sizeof(block) - zip->stream.avail_out));
	} while (!zip->stream.avail_out);
	return NULL;
}

static struct kl_error *end_entry(struct kl_zip *zip)
{
	if (!zip->has_entry)
		return NULL;
	KL_TRY(pack(zip, Z_FINISH));
	uint64_t packed = zip->stream.total_out, size = zip->stream.total_in;
	deflateEnd(&zip->stream);
	zip->has_entry = false;
	ADD_FIELDS(&zip->directory, "42222224442222244", 0x02014b50, VERSION, VERSION,
		   HAS_DESCRIPTOR, Z_DEFLATED, 0, FIRST_DATE, zip->checksum, packed, size,
		   zip->name.count, 0, 0, 0, 0, 0, zip->entry_offset);
	kl_buffer_add_text(&zip->directory, kl_buffer_text(&zip->name));
	KL_SCOPED(kl_buffer) struct kl_buffer descriptor = { 0 };
	ADD_FIELDS(&descriptor, "4444", 0x08074b50, zip->checksum, packed, size);
	return put_buffer(zip, &descriptor);
}

struct kl_error *kl_zip_begin(struct kl_zip *zip, const char *name)
{
	KL_TRY(end_entry(zip));
	zip->stream = (z_stream){ 0 };
	zip->name.count = 0;
	kl_buffer_add_text(&zip->name, name);
	if (zip->name.failed || deflateInit2(&zip->stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8,
					     Z_DEFAULT_STRATEGY) != Z_OK)
		return kl_error_nomem();
	zip->has_entry = true;
	zip->entry_offset = zip->offset;
	zip->checksum = 0;
	zip->count++;
	KL_SCOPED(kl_buffer) struct kl_buffer header = { 0 };
	ADD_FIELDS(&header, "42222244422", 0x04034b50, VERSION, HAS_DESCRIPTOR, Z_DEFLATED, 0,
		   FIRST_DATE, 0, 0, 0, strlen(name), 0);
	kl_buffer_add_text(&header, name);
	return put_buffer(zip, &header);
}

struct kl_error *kl_zip_write(struct kl_zip *zip, struct kl_buffer *text)
{
	kl_buffer_text(text);
	if (text->failed)
		return kl_error_nomem();
	zip->stream.next_in = (unsigned char *)text->items;
	zip->stream.avail_in = (unsigned)text->count;
	zip->checksum = text->count ? (uint32_t)crc32(zip->checksum, zip->stream.next_in,
						      zip->stream.avail_in)
				    : zip->checksum;
	text->count = 0;
	return pack(zip, Z_NO_FLUSH);
}

struct kl_error *kl_zip_finish(struct kl_zip *zip)
{
	KL_TRY(end_entry(zip));
	ADD_FIELDS(&zip->directory, "42222442", 0x06054b50, 0, 0, zip->count, zip->count,
		   zip->directory.count, zip->offset, 0);
	return put_buffer(zip, &zip->directory);
}

void kl_zip_cleanup(struct kl_zip *zip)
{
	if (zip->has_entry)
		deflateEnd(&zip->stream);
	kl_buffer_cleanup(&zip->name);
	kl_buffer_cleanup(&zip->directory);
}
