// 3.11 specialises x[i] to run the method inline, even when an evaluator is set. It does so only
// for a function whose version number fits in 16 bits. Numbers are handed out in order, one each
// time a new or changed function is specialised for, so this uses up the small ones.
//
// Python code could do the same only with thousands of audit events.
#include "record/python/cpython.h"

#include <dlfcn.h>

#include "base/buffer.h"
#include "record/python/getitem.h"

enum {
	SITES = 64,
	SMALL_VERSIONS = 1 << 16,
};

// PyCode_New of 3.11.
typedef PyObject *code_creator(int, int, int, int, int, PyObject *, PyObject *, PyObject *,
			       PyObject *, PyObject *, PyObject *, PyObject *, PyObject *,
			       PyObject *, int, PyObject *, PyObject *);

static struct {
	PyObject *setup, *sites; // Code.
	code_creator *create_code;
	int (*set_defaults)(PyObject *function, PyObject *defaults);
	PyObject *(*get_defaults)(PyObject *function);
	PyTypeObject *function_type;
} getitem;

void kl_getitem_prepare(void)
{
	if (getitem.sites)
		return;
	getitem.create_code = dlsym(RTLD_DEFAULT, "PyCode_New");
	getitem.set_defaults = dlsym(RTLD_DEFAULT, "PyFunction_SetDefaults");
	getitem.get_defaults = dlsym(RTLD_DEFAULT, "PyFunction_GetDefaults");
	getitem.function_type = dlsym(RTLD_DEFAULT, "PyFunction_Type");
	if (!getitem.create_code || !getitem.set_defaults || !getitem.get_defaults)
		return;
	// A fresh copy of the code warms up in the loop, and then specialises each site at once.
	KL_SCOPED(kl_buffer) struct kl_buffer source = { 0 };
	kl_buffer_add_text(&source, "for _ in (0,) * 9: pass\n");
	for (size_t i = 0; i < SITES; i++)
		kl_buffer_add_text(&source, "x[0]; change(f)\n");
	getitem.setup = Py_CompileString("f = lambda self, index: None\n"
					 "x = type('Subject', (), {'__getitem__': f})()",
					 "<kernlight>", Py_file_input);
	if (getitem.setup && !source.failed)
		getitem.sites =
			Py_CompileString(kl_buffer_text(&source), "<kernlight>", Py_file_input);
}

// Takes the function's version number away.
static PyObject *change(PyObject *self KL_UNUSED, PyObject *function)
{
	KL_OWNED *defaults = getitem.get_defaults(function);
	Py_IncRef(defaults);
	return getitem.set_defaults(function, defaults ? defaults : Py_None) ? NULL : kl_none();
}

static bool run(PyObject *code, PyObject *globals)
{
	KL_OWNED *result = code ? PyEval_EvalCode(code, globals, globals) : NULL;
	return result;
}

static bool use_up_small_versions(void)
{
	static PyMethodDef definition = { "change", change, METH_O };
	KL_OWNED *globals =
		Py_BuildValue("{sNsO}", "change", PyCFunction_NewEx(&definition, NULL, NULL),
			      "type", &PyType_Type);
	KL_OWNED *bytes = kl_attribute(getitem.sites, "co_code");
	KL_OWNED *constants = kl_attribute(getitem.sites, "co_consts");
	KL_OWNED *names = kl_attribute(getitem.sites, "co_names");
	KL_OWNED *file = kl_attribute(getitem.sites, "co_filename");
	KL_OWNED *lines = kl_attribute(getitem.sites, "co_linetable");
	KL_OWNED *handlers = kl_attribute(getitem.sites, "co_exceptiontable");
	KL_OWNED *none = PyTuple_New(0);
	int stack_size = (int)kl_integer_attribute(getitem.sites, "co_stacksize");
	bool is_well = globals && bytes && run(getitem.setup, globals);
	for (size_t i = 0; is_well && i < SMALL_VERSIONS / SITES; i++) {
		KL_OWNED *copy =
			getitem.create_code(0, 0, 0, stack_size, 0, bytes, constants, names, none,
					    none, none, file, file, file, 1, lines, handlers);
		is_well = run(copy, globals);
	}
	return is_well;
}

// Each class is reached through its first base. None of a metaclass's code runs.
static bool renumber_methods(PyObject *type)
{
	KL_OWNED *members = PyObject_GenericGetDict(type, NULL);
	PyObject *method = members ? PyDict_GetItemString(members, "__getitem__") : NULL;
	if (method && Py_TYPE(method) == getitem.function_type)
		Py_DecRef(change(NULL, method));
	KL_OWNED *subclasses =
		PyObject_CallMethod((PyObject *)&PyType_Type, "__subclasses__", "O", type);
	for (Py_ssize_t i = 0; subclasses && i < PyList_Size(subclasses); i++) {
		PyObject *subclass = PyList_GetItem(subclasses, i);
		if (PyType_GetSlot((PyTypeObject *)subclass, Py_tp_base) == type &&
		    !renumber_methods(subclass))
			return false;
	}
	return subclasses;
}

bool kl_getitem_expose(void)
{
	return getitem.sites && use_up_small_versions() &&
	       renumber_methods((PyObject *)&PyBaseObject_Type);
}
