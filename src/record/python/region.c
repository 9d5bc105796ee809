#include "record/python/region.h"

#include <pthread.h>

#include "base/vec.h"
#include "record/annotations.h"
#include "record/capture.h"
#include "record/python/tracer.h"

struct entry {
	struct kl_range range;
	pthread_t thread;
	uint64_t task;
	uint64_t hold; // On the recording, if this is a capture range.
};

struct region {
	PyObject_HEAD
	PyObject *label;     // None if a decorated function is to give it.
	uint32_t name;	     // 0 until it is recorded, and if its name is a merged one.
	double flops, bytes; // Declared for each entry.
	KL_VEC(struct entry) entries;
};

static PyObject *decorate(PyObject *label, PyObject *function, double flops, double bytes)
{
	KL_OWNED *module = PyImport_ImportModule("kernlight._decorators");
	return module ? PyObject_CallMethod(module, "in_region", "OOdd", label, function, flops,
					    bytes)
		      : NULL;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "name", "flops", "bytes", NULL };
	PyObject *label = Py_None;
	double flops = 0, bytes = 0;
	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|Odd:region", names, &label, &flops,
					 &bytes))
		return NULL;
	if (!(flops >= 0 && bytes >= 0 && flops + bytes < 1e300)) {
		PyErr_SetString(PyExc_ValueError,
				"a region's flops and bytes must be finite, and 0 or more");
		return NULL;
	}
	if (label != Py_None && !PyUnicode_Check(label))
		return decorate(Py_None, label, flops, bytes);
	struct region *region = (struct region *)PyType_GenericAlloc(type, 0);
	if (region) {
		Py_IncRef(label);
		region->label = label;
		region->flops = flops;
		region->bytes = bytes;
	}
	return (PyObject *)region;
}

static void destroy(struct region *region)
{
	PyObject *type = (PyObject *)Py_TYPE((PyObject *)region);
	Py_DecRef(region->label);
	kl_vec_deinit(&region->entries);
	PyObject_Free(region);
	Py_DecRef(type);
}

static PyObject *call(struct region *region, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "function", NULL };
	PyObject *function;
	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:region", names, &function))
		return NULL;
	return decorate(region->label, function, region->flops, region->bytes);
}

static void end_entry(const struct entry *entry)
{
	kl_range_end(&entry->range);
	kl_capture_end(entry->hold);
}

static PyObject *enter(struct region *region, PyObject *unused KL_UNUSED)
{
	if (region->label == Py_None) {
		PyErr_SetString(PyExc_TypeError, "a region needs a name: write region(\"name\")");
		return NULL;
	}

	struct entry entry = { .thread = pthread_self(), .task = kl_cpython_task() };
	if (kl_capture_is_set()) {
		KL_SCOPED(kl_utf8) struct kl_utf8 label = kl_utf8_of(region->label);
		entry.hold = kl_capture_begin(label.text, label.length);
		if (entry.hold)
			kl_tracer_resume();
	}
	if (kl_session_is_recording()) {
		if (region->name) {
			entry.range = kl_range_begin(region->name, entry.task);
		} else {
			KL_SCOPED(kl_utf8) struct kl_utf8 label = kl_utf8_of(region->label);
			entry.range = kl_range_begin_labelled(label.text, label.length, entry.task,
							      false, &region->name);
		}
		if (region->flops > 0 || region->bytes > 0)
			kl_region_work(region->flops, region->bytes);
	}
	if (!kl_vec_push(&region->entries, entry)) {
		end_entry(&entry);
		return PyErr_NoMemory();
	}
	Py_IncRef((PyObject *)region);
	return (PyObject *)region;
}

// The latest entry of this task, or else of this thread, or else of any.
static size_t find_entry(const struct region *region)
{
	size_t count = region->entries.count, best = count - 1;
	uint64_t task = count > 1 ? kl_cpython_task() : 0;
	bool is_on_thread = false;
	for (size_t i = count; count > 1 && i--;) {
		const struct entry *entry = &region->entries.items[i];
		if (!pthread_equal(entry->thread, pthread_self()))
			continue;
		if (entry->task == task)
			return i;
		best = is_on_thread ? best : i;
		is_on_thread = true;
	}
	return best;
}

static PyObject *leave(struct region *region, PyObject *const *arguments KL_UNUSED,
		       Py_ssize_t count KL_UNUSED)
{
	if (region->entries.count) {
		size_t index = find_entry(region);
		end_entry(&region->entries.items[index]);
		kl_vec_remove(&region->entries, index);
	}
	return kl_none();
}

// Pickling by value, as cloudpickle does with a decorated function, copies only the arguments.
static PyObject *reduce(struct region *region, PyObject *unused KL_UNUSED)
{
	return Py_BuildValue("O(Odd)", Py_TYPE((PyObject *)region), region->label, region->flops,
			     region->bytes);
}

static PyObject *describe(struct region *region)
{
	return PyUnicode_FromFormat("kernlight.region(%R)", region->label);
}

static PyMethodDef methods[] = {
	{ "__enter__", (PyCFunction)enter, METH_NOARGS },
	{ "__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL },
	{ "__reduce__", (PyCFunction)reduce, METH_NOARGS },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_doc,
	  "region(name=None, flops=0, bytes=0)\n--\n\n"
	  "Records a named span of time, as a context manager or a decorator.\n\n"
	  "As a decorator it may be bare, and then takes the function's name.\n"
	  "`flops` and `bytes` declare the work of each call, for `kernlight roofline`." },
	{ Py_tp_new, create },
	{ Py_tp_dealloc, destroy },
	{ Py_tp_call, call },
	{ Py_tp_repr, describe },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyObject *kl_region_type_create(void)
{
	static PyType_Spec specification = { "kernlight.region", sizeof(struct region), 0,
					     Py_TPFLAGS_DEFAULT, slots };
	return PyType_FromSpec(&specification);
}
