#include "record/python/arguments.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/redactor.h"
#include "base/secret_names.h"

enum {
	MAX_SHOWN_LENGTH = 64,
	// What follows the cut can show that a secret begins before it, as a URL's @ does.
	MAX_READ_LENGTH = 320,
	MIN_LEARNED_BYTES = 12,
	MAX_COMMAND_BYTES = 1 << 20,
	HAS_VARARGS = 0x4,
	HAS_VARKEYWORDS = 0x8,
};

// It is used only while no Python runs, so the GIL guards it.
static struct kl_redactor redactor;

// The cell that holds the named argument, if an inner function uses it; or NULL.
static PyObject *find_cell(const struct kl_python_call *call, PyObject *name, PyObject *slot)
{
	KL_OWNED *cell_names = kl_attribute(call->code, "co_cellvars");
	Py_ssize_t index = cell_names ? PySequence_Index(cell_names, name) : -1;
	PyErr_Clear();
	if (index < 0)
		return NULL;
	// 3.11 wraps the argument where it is, once the frame runs. 3.10 has moved it.
	if (slot)
		return slot;
	size_t place = (size_t)(kl_integer_attribute(call->code, "co_nlocals") + index);
	return kl_field(call->frame, kl_cpython.frame.locals + place * sizeof(void *));
}

static PyObject *get_argument(const struct kl_python_call *call, PyObject *names, Py_ssize_t index,
			      bool has_run)
{
	PyObject *name = PyTuple_GetItem(names, index);
	if (!name)
		return NULL;
	if (!call->frame) {
		void *frame = PyEval_GetFrame();
		return frame ? kl_cpython.get_variable(frame, name) : NULL;
	}
	PyObject *value =
		kl_field(call->frame, kl_cpython.frame.locals + (size_t)index * sizeof(void *));
	PyObject *cell = !value || has_run ? find_cell(call, name, value) : NULL;
	if (cell)
		return kl_attribute(cell, "cell_contents");
	Py_IncRef(value);
	return value;
}

PyObject *kl_arguments_first(const struct kl_python_call *call)
{
	KL_OWNED *names = kl_attribute(call->code, "co_varnames");
	PyObject *value = names ? get_argument(call, names, 0, false) : NULL;
	PyErr_Clear();
	return value;
}

static void add_repr(PyObject *value, struct kl_buffer *out)
{
	KL_OWNED *repr = value ? PyObject_Repr(value) : NULL;
	KL_SCOPED(kl_utf8) struct kl_utf8 text = kl_utf8_of(repr);
	kl_buffer_add(out, text.text, text.length);
}

static bool is_small_integer(PyObject *value)
{
	int overflow = 1;
	if (PyLong_CheckExact(value))
		PyLong_AsLongLongAndOverflow(value, &overflow);
	return !overflow;
}

// The program passes a secret of its command on to functions whose parameters have any name.
static void learn_command(void)
{
	KL_SCOPED(kl_buffer) struct kl_buffer words = { 0 };
	KL_SCOPED(close) int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char block[1024];
	for (ssize_t length;
	     words.count < MAX_COMMAND_BYTES && (length = read(fd, block, sizeof(block))) > 0;)
		kl_buffer_add(&words, block, (size_t)length);
	kl_redactor_learn_command(&redactor, words.items, words.count);
}

static struct kl_redactor *get_redactor(void)
{
	if (!redactor.environment_hash) {
		int saved_errno = errno;
		learn_command();
		errno = saved_errno;
	}
	kl_redactor_learn_environment(&redactor);
	return &redactor;
}

// Returns the marks of a value that is given under a name of this secrecy.
static struct kl_marked_text mark(const char *text, size_t length, enum kl_secrecy secrecy)
{
	struct kl_marked_text marked = kl_redactor_mark(get_redactor(), text, length);
	if (!marked.length || !kl_value_is_secret(secrecy, text, length))
		return marked;
	memset(marked.marks, true, length);
	// A tokenizer's tokens are hidden under their name, but are not worth looking for.
	if (secrecy == KL_SECRET_ALWAYS || length >= MIN_LEARNED_BYTES)
		kl_redactor_learn(&redactor, text, length);
	return marked;
}

// How many bytes the first characters take.
static size_t measure_shown(const char *text, size_t length, bool is_utf8)
{
	size_t bytes = 0;
	for (size_t count = 0; bytes < length; bytes++)
		if (!(is_utf8 && (text[bytes] & 0xc0) == 0x80) && count++ == MAX_SHOWN_LENGTH)
			break;
	return bytes;
}

static bool is_string(PyObject *value)
{
	return PyUnicode_CheckExact(value) || PyBytes_CheckExact(value);
}

// Takes a str or bytes.
static struct kl_utf8 bytes_of(PyObject *string)
{
	return PyUnicode_CheckExact(string)
		       ? kl_utf8_of(string)
		       : (struct kl_utf8){ PyBytes_AsString(string), (size_t)PyBytes_Size(string) };
}

// The argument before may be its name: that is how variables and headers are set.
static enum kl_secrecy judge(const struct kl_utf8 *name, PyObject *before)
{
	enum kl_secrecy own = kl_name_secrecy(name->text, name->length);
	if (!before || !is_string(before) || PyObject_Size(before) > MAX_SHOWN_LENGTH)
		return own;
	KL_SCOPED(kl_utf8) struct kl_utf8 text = bytes_of(before);
	enum kl_secrecy given = kl_secrecy_of_next(text.text, text.length);
	return KL_MAX(own, given);
}

static void add_string(PyObject *value, enum kl_secrecy secrecy, struct kl_buffer *out)
{
	bool is_text = PyUnicode_CheckExact(value);
	KL_OWNED *read = PySequence_GetSlice(value, 0, MAX_READ_LENGTH);
	if (!read)
		return;
	KL_SCOPED(kl_utf8) struct kl_utf8 text = bytes_of(read);
	struct kl_marked_text marked = mark(text.text, text.length, secrecy);
	marked.length = measure_shown(marked.text, marked.length, is_text);
	KL_SCOPED(kl_buffer) struct kl_buffer redacted = { 0 };
	bool is_plain = marked.length && !kl_secrets_next(marked, &(size_t){ 0 });
	if (!is_plain)
		kl_marked_text_add(&redacted, marked);
	Py_ssize_t count = (Py_ssize_t)redacted.count;
	KL_OWNED *shown = is_plain  ? PySequence_GetSlice(read, 0, MAX_SHOWN_LENGTH)
			  : is_text ? PyUnicode_DecodeUTF8(redacted.items, count, "replace")
				    : PyBytes_FromStringAndSize(redacted.items, count);
	add_repr(shown, out);
	kl_buffer_add_text(out, PyObject_Size(value) > MAX_SHOWN_LENGTH ? "..." : "");
}

// The repr may hold anything, such as the fields of a dataclass.
static void add_full_value(PyObject *value, enum kl_secrecy secrecy, struct kl_buffer *out)
{
	KL_OWNED *repr = PyObject_Repr(value);
	KL_SCOPED(kl_utf8) struct kl_utf8 text = kl_utf8_of(repr);
	size_t quote = PyUnicode_CheckExact(value) && text.length > 1;
	kl_buffer_add(out, text.text, quote);
	// Under such a name as `token` or `key`, other objects are seldom secrets.
	if (!quote && !PyBytes_CheckExact(value) && secrecy != KL_SECRET_ALWAYS)
		secrecy = KL_SECRET_NEVER;
	kl_marked_text_add(out, mark(text.text + quote, text.length - 2 * quote, secrecy));
	kl_buffer_add(out, text.text, quote);
}

static void add_value(PyObject *value, const struct kl_utf8 *name, PyObject *before,
		      struct kl_buffer *out)
{
	if (is_string(value)) {
		add_string(value, judge(name, before), out);
	} else if (is_small_integer(value)) {
		bool is_secret = kl_name_secrecy(name->text, name->length) == KL_SECRET_ALWAYS;
		if (is_secret)
			kl_buffer_add_text(out, KL_REDACTED);
		else
			add_repr(value, out);
	} else if (value == Py_None || PyBool_Check(value) || PyFloat_CheckExact(value)) {
		add_repr(value, out);
	} else {
		// Asking the type for __name__ could run a metaclass's code.
		const char *type = kl_field(Py_TYPE(value), sizeof(PyVarObject));
		kl_buffer_printf(out, "<%s", type);
		if (PyList_CheckExact(value) || PyTuple_CheckExact(value) ||
		    PyDict_CheckExact(value) || PyAnySet_CheckExact(value))
			kl_buffer_printf(out, " of %zd", PyObject_Size(value));
		kl_buffer_add_byte(out, '>');
	}
}

static const char *stars_of(long index, long count, long flags)
{
	if (index == count - 1 && (flags & HAS_VARKEYWORDS))
		return "**";
	return (flags & HAS_VARARGS) && index == count - 1 - !!(flags & HAS_VARKEYWORDS) ? "*" : "";
}

void kl_arguments_describe(const struct kl_python_call *call, bool is_full, struct kl_buffer *out)
{
	KL_KEEP_EXCEPTION();
	KL_OWNED *names = kl_attribute(call->code, "co_varnames");
	long flags = kl_integer_attribute(call->code, "co_flags");
	long count = kl_integer_attribute(call->code, "co_argcount") +
		     kl_integer_attribute(call->code, "co_kwonlyargcount") +
		     !!(flags & HAS_VARARGS) + !!(flags & HAS_VARKEYWORDS);
	bool has_run = kl_cpython.frame.owner && kl_code_recall(call->code).is_resumable != 0U;
	KL_OWNED *previous = NULL;
	for (long i = 0; names && i < count; i++) {
		KL_OWNED *value = get_argument(call, names, i, has_run);
		PyErr_Clear();
		if (!value)
			continue;
		KL_SCOPED(kl_utf8) struct kl_utf8 name = kl_utf8_of(PyTuple_GetItem(names, i));
		kl_buffer_printf(out, "%s%s%s=", out->count ? ", " : "",
				 is_full ? stars_of(i, count, flags) : "", name.text);
		size_t before = out->count;
		if (is_full)
			add_full_value(value, kl_name_secrecy(name.text, name.length), out);
		// An object that is still being made may have no repr yet.
		PyErr_Clear();
		if (out->count == before)
			add_value(value, &name, previous, out);
		Py_DecRef(previous);
		previous = kl_take(value);
	}
}
