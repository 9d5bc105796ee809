// Appends fields in the wire format of Protocol Buffers. protobuf-c would need a tree of objects
// for each packet, and code made from Perfetto's schema.
#ifndef KL_EXPORT_PROTOBUF_H
#define KL_EXPORT_PROTOBUF_H

#include <endian.h>

#include "base/buffer.h"
#include "base/varint.h"

enum {
	KL_PROTO_VARINT = 0,
	KL_PROTO_FIXED64 = 1,
	KL_PROTO_BYTES = 2,
};

static inline void kl_proto_add_varint(struct kl_buffer *out, uint64_t value)
{
	if (kl_likely(kl_vec_reserve(out, out->count + KL_VARINT_MAX_BYTES + 1)))
		out->count += kl_varint_put(out->items + out->count, value);
	else
		out->failed = true;
}

static inline void kl_proto_integer(struct kl_buffer *out, unsigned field, int64_t value)
{
	kl_proto_add_varint(out, field << 3 | KL_PROTO_VARINT);
	kl_proto_add_varint(out, (uint64_t)value);
}

static inline void kl_proto_fixed64(struct kl_buffer *out, unsigned field, uint64_t bits)
{
	kl_proto_add_varint(out, field << 3 | KL_PROTO_FIXED64);
	bits = htole64(bits);
	kl_buffer_add(out, &bits, sizeof(bits));
}

static inline void kl_proto_double(struct kl_buffer *out, unsigned field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	kl_proto_fixed64(out, field, bits);
}

static inline void kl_proto_bytes(struct kl_buffer *out, unsigned field, const char *bytes,
				  size_t length)
{
	kl_proto_add_varint(out, field << 3 | KL_PROTO_BYTES);
	kl_proto_add_varint(out, length);
	kl_buffer_add(out, bytes, length);
}

// Starts a nested message, and returns what kl_proto_close needs to end it.
static inline size_t kl_proto_open(struct kl_buffer *out, unsigned field)
{
	kl_proto_add_varint(out, field << 3 | KL_PROTO_BYTES);
	kl_proto_add_varint(out, 0);
	return out->count;
}

// One byte was left for the length. The rare message that needs more moves up.
static inline void kl_proto_close(struct kl_buffer *out, size_t start)
{
	size_t length = out->count - start;
	char prefix[KL_VARINT_MAX_BYTES];
	size_t extra = kl_varint_put(prefix, length) - 1;
	if (kl_unlikely(extra))
		kl_buffer_repeat(out, 0, extra);
	if (kl_unlikely(out->failed))
		return;
	out->items[start - 1] = prefix[0];
	if (kl_unlikely(extra)) {
		memmove(out->items + start + extra, out->items + start, length);
		memcpy(out->items + start, prefix + 1, extra);
	}
}

#endif
