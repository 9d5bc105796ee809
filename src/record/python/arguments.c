#include "record/python/arguments.h"

enum {
	MAX_SHOWN_LENGTH = 64,
	HAS_VARARGS = 0x4,
	HAS_VARKEYWORDS = 0x8,
};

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

static void add_value(PyObject *value, struct kl_buffer *out)
{
	if (value == Py_None || PyBool_Check(value) || PyFloat_CheckExact(value) ||
	    is_small_integer(value)) {
		add_repr(value, out);
	} else if (PyUnicode_CheckExact(value) || PyBytes_CheckExact(value)) {
		KL_OWNED *start = PySequence_GetSlice(value, 0, MAX_SHOWN_LENGTH);
		add_repr(start, out);
		kl_buffer_add_text(out, PyObject_Size(value) > MAX_SHOWN_LENGTH ? "..." : "");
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
			add_repr(value, out);
		// An object that is still being made may have no repr yet.
		PyErr_Clear();
		if (out->count == before)
			add_value(value, out);
	}
}
