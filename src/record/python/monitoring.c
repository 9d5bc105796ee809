// The hooks of 3.12 and later: sys.monitoring, with callbacks that are bare vectorcall functions.
#include "record/python/tracer.h"

#include <structmember.h>

#define HAS_VECTORCALL (1UL << 11)

typedef PyObject *callback(PyObject *self, PyObject *const *arguments, size_t count,
			   PyObject *keywords);

struct callable {
	PyObject_HEAD
	callback *function;
};

// The ids that are not set aside for debuggers, coverage, cProfile and optimizers come first.
static const int tool_ids[] = { 4, 3, 5 };

static struct {
	int tool; // 0 until one is claimed. It is kept to the end.
	PyObject *module, *disable;
	bool has_disabled;
} monitoring;

// Hidden code is switched off where it is, and then runs at full speed. None is immortal in these
// versions, so it is returned without a new reference.
static PyObject *finish(union kl_code_facts facts, bool can_disable)
{
	if (!can_disable || (facts.tag & ~KL_CODE_OWN) != (kl_code_plain_tag | KL_CODE_HIDDEN))
		return Py_None;
	monitoring.has_disabled = true;
	Py_IncRef(monitoring.disable);
	return monitoring.disable;
}

static KL_NOINLINE PyObject *enter_slowly(PyObject *code, union kl_code_facts facts,
					  bool is_resumed, bool can_disable)
{
	if (!kl_code_is_current(facts))
		facts = kl_code_study(code, PyEval_GetGlobals());
	kl_tracer_enter(&(struct kl_python_call){ code, NULL, is_resumed }, facts);
	return finish(facts, can_disable);
}

KL_INLINE PyObject *enter(PyObject *code, bool is_resumed, bool can_disable)
{
	union kl_code_facts facts = kl_code_recall(code);
	if (kl_tracer_try_enter(facts))
		return Py_None;
	return enter_slowly(code, facts, is_resumed, can_disable);
}

static KL_NOINLINE PyObject *leave_slowly(union kl_code_facts facts, bool can_disable)
{
	if (kl_code_is_current(facts) && !(facts.tag & KL_CODE_HIDDEN))
		kl_tracer_exit(facts.name);
	return finish(facts, can_disable);
}

KL_INLINE PyObject *leave(PyObject *code, bool can_disable)
{
	union kl_code_facts facts = kl_code_recall(code);
	if (!kl_tracer_is_fast(facts))
		return leave_slowly(facts, can_disable);
	kl_tracer_exit_name(facts.name);
	return Py_None;
}

#define CALLBACK(name, result)                                                                     \
	static PyObject *name(PyObject *self KL_UNUSED, PyObject *const *arguments,                \
			      size_t count KL_UNUSED, PyObject *keywords KL_UNUSED)                \
	{                                                                                          \
		return result;                                                                     \
	}

// Calls that kernlight's own Python code makes are not the program's.
static PyObject *on_builtin(PyObject *const *arguments, void (*handle)(PyObject *callable))
{
	if (!kl_code_is_own(arguments[0]))
		handle(arguments[2]);
	return Py_None;
}

CALLBACK(on_start, enter(arguments[0], false, true))
CALLBACK(on_resume, enter(arguments[0], true, true))
CALLBACK(on_throw, enter(arguments[0], true, false))
CALLBACK(on_return, leave(arguments[0], true))
CALLBACK(on_unwind, leave(arguments[0], false))
CALLBACK(on_call, on_builtin(arguments, kl_tracer_enter_builtin))
CALLBACK(on_c_return, on_builtin(arguments, kl_tracer_exit_builtin))

static const struct {
	const char *name;
	callback *function;
	bool is_for_c_calls;
} events[] = {
	{ "PY_START", on_start },	  { "PY_RESUME", on_resume },
	{ "PY_THROW", on_throw },	  { "PY_RETURN", on_return },
	{ "PY_YIELD", on_return },	  { "PY_UNWIND", on_unwind },
	{ "CALL", on_call, true },	  { "C_RETURN", on_c_return, true },
	{ "C_RAISE", on_c_return, true },
};

static PyObject *refuse_call(PyObject *self KL_UNUSED, PyObject *arguments KL_UNUSED,
			     PyObject *keywords KL_UNUSED)
{
	PyErr_SetString(PyExc_TypeError, "only the interpreter calls this");
	return NULL;
}

static PyMemberDef members[] = {
	{ "__vectorcalloffset__", T_PYSSIZET, offsetof(struct callable, function), READONLY },
	{ 0 },
};
static PyType_Slot slots[] = { { Py_tp_members, members }, { Py_tp_call, refuse_call }, { 0 } };
static PyType_Spec specification = { "kernlight.callback", sizeof(struct callable), 0,
				     Py_TPFLAGS_DEFAULT | HAS_VECTORCALL, slots };

static long event_bit(size_t index)
{
	KL_OWNED *names = kl_attribute(monitoring.module, "events");
	return kl_integer_attribute(names, events[index].name);
}

static bool succeeds(PyObject *result)
{
	Py_DecRef(result);
	PyErr_Clear();
	return result;
}

static bool register_callbacks(void)
{
	KL_OWNED *type = PyType_FromSpec(&specification);
	for (size_t i = 0; i < KL_COUNT(events); i++) {
		KL_OWNED *object = type ? PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
		if (!object)
			return false;
		((struct callable *)object)->function = events[i].function;
		if (!succeeds(PyObject_CallMethod(monitoring.module, "register_callback", "ilO",
						  monitoring.tool, event_bit(i), object)))
			return false;
	}
	return true;
}

static bool claim_tool(void)
{
	monitoring.module = PySys_GetObject("monitoring");
	Py_IncRef(monitoring.module);
	monitoring.disable = kl_attribute(monitoring.module, "DISABLE");
	for (size_t i = 0; monitoring.disable && i < KL_COUNT(tool_ids); i++)
		if (succeeds(PyObject_CallMethod(monitoring.module, "use_tool_id", "is",
						 tool_ids[i], "kernlight"))) {
			monitoring.tool = tool_ids[i];
			return register_callbacks();
		}
	return false;
}

static bool set_events(long bits)
{
	return succeeds(
		PyObject_CallMethod(monitoring.module, "set_events", "il", monitoring.tool, bits));
}

static bool install(void)
{
	if (monitoring.tool || claim_tool()) {
		long bits = 0;
		for (size_t i = 0; i < KL_COUNT(events); i++)
			if (!events[i].is_for_c_calls || kl_control->settings.c_calls)
				bits |= event_bit(i);
		// Code that was hidden before may be wanted now.
		if (monitoring.has_disabled)
			succeeds(PyObject_CallMethod(monitoring.module, "restart_events", NULL));
		monitoring.has_disabled = false;
		if (set_events(bits))
			return true;
	}
	kl_session_note(
		KL_SOURCE_PYTHON, KL_STATUS_UNTRACED, "",
		"other tools hold the ids of sys.monitoring, so no Python call was recorded");
	return false;
}

static void uninstall(void)
{
	set_events(0);
}

const struct kl_python_hooks kl_monitoring_hooks = { install, uninstall };
