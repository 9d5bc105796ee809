// The hooks of 3.12 and later: sys.monitoring, with callbacks that are bare vectorcall functions.
#include "record/python/greenlets.h"
#include "record/python/tracer.h"

#include <structmember.h>

#include "base/buffer.h"

#define HAS_VECTORCALL (1UL << 11)
#define TOOL_NAME "kernlight"

typedef PyObject *callback(PyObject *self, PyObject *const *arguments, size_t count,
			   PyObject *keywords);

struct callable {
	PyObject_HEAD
	callback *function;
	int tool;
};

// The ids that are not set aside for debuggers, coverage, cProfile and optimizers come first.
static const int tool_ids[] = { 4, 3, 5 };

static struct {
	int tool; // 0 until one is claimed. It is kept to the end, unless another tool takes it.
	PyObject *module, *disable;
	long bits; // The events that are asked for.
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
	bool is_new = !kl_code_is_current(facts);
	if (is_new)
		facts = kl_code_study(code, PyEval_GetGlobals());
	if (is_new || (facts.tag & KL_CODE_STARTS_THREAD))
		kl_greenlets_watch();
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
	// Facts that are out of date are still those under which the call began.
	if (facts.name && !(facts.tag & KL_CODE_HIDDEN))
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
	if (!kl_code_hides_builtins(arguments[0]))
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

// Notes the loss of the id, with the name of the tool that has it now, and leaves it to that tool.
static void give_up_tool(void)
{
	KL_KEEP_EXCEPTION();
	KL_OWNED *holder = PyObject_CallMethod(monitoring.module, "get_tool", "i", monitoring.tool);
	KL_SCOPED(kl_utf8) struct kl_utf8 name = kl_utf8_of(holder);
	bool is_named = name.length && strcmp(name.text, TOOL_NAME) != 0;
	if (monitoring.bits)
		kl_session_note(KL_SOURCE_PYTHON, KL_STATUS_INCOMPLETE,
				is_named ? name.text : "another tool",
				" took over or cleared kernlight's id in sys.monitoring, so Python "
				"calls are missing from then on");
	monitoring.tool = 0;
	monitoring.bits = 0;
}

// Only the interpreter refers to a callback, so this is the moment at which one is replaced.
static void destroy_callback(struct callable *callable)
{
	if (monitoring.tool && callable->tool == monitoring.tool && Py_IsInitialized())
		give_up_tool();
	PyObject *type = (PyObject *)Py_TYPE((PyObject *)callable);
	PyObject_Free(callable);
	Py_DecRef(type);
}

static PyMemberDef members[] = {
	{ "__vectorcalloffset__", T_PYSSIZET, offsetof(struct callable, function), READONLY },
	{ 0 },
};
static PyType_Slot slots[] = {
	{ Py_tp_members, members },
	{ Py_tp_call, refuse_call },
	{ Py_tp_dealloc, destroy_callback },
	{ 0 },
};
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

static bool register_callbacks(int tool)
{
	KL_OWNED *type = PyType_FromSpec(&specification);
	for (size_t i = 0; i < KL_COUNT(events); i++) {
		KL_OWNED *object = type ? PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
		if (!object)
			return false;
		((struct callable *)object)->function = events[i].function;
		((struct callable *)object)->tool = tool;
		if (!succeeds(PyObject_CallMethod(monitoring.module, "register_callback", "ilO",
						  tool, event_bit(i), object)))
			return false;
	}
	return true;
}

// Nothing announces that another tool has changed our events, or has kept our callbacks.
static void check_tool(void)
{
	if (!monitoring.tool)
		return;
	KL_KEEP_EXCEPTION();
	KL_OWNED *holder = PyObject_CallMethod(monitoring.module, "get_tool", "i", monitoring.tool);
	KL_SCOPED(kl_utf8) struct kl_utf8 name = kl_utf8_of(holder);
	KL_OWNED *bits = PyObject_CallMethod(monitoring.module, "get_events", "i", monitoring.tool);
	// CALL stands for the two events that end a call into C.
	long wanted = 0;
	for (size_t i = 0; i < KL_COUNT(events); i++)
		wanted |= events[i].is_for_c_calls ? 0 : monitoring.bits & event_bit(i);
	bool has_events = bits && (PyLong_AsLong(bits) & wanted) == wanted;
	if (!has_events || (name.length && strcmp(name.text, TOOL_NAME) != 0))
		give_up_tool();
	else if (!name.length) // Freeing an id leaves its events on, up to 3.13.
		succeeds(PyObject_CallMethod(monitoring.module, "use_tool_id", "is",
					     monitoring.tool, TOOL_NAME));
}

static PyObject *check_at_exit(PyObject *self KL_UNUSED, PyObject *unused KL_UNUSED)
{
	check_tool();
	return kl_none();
}

static void find_module(void)
{
	static PyMethodDef definition = { "check_monitoring", check_at_exit, METH_NOARGS };
	monitoring.module = PySys_GetObject("monitoring");
	Py_IncRef(monitoring.module);
	monitoring.disable = kl_attribute(monitoring.module, "DISABLE");
	KL_OWNED *atexit = PyImport_ImportModule("atexit");
	KL_OWNED *function = atexit ? PyCFunction_NewEx(&definition, NULL, NULL) : NULL;
	succeeds(function ? PyObject_CallMethod(atexit, "register", "O", function) : NULL);
}

static bool claim_tool(void)
{
	if (!monitoring.module)
		find_module();
	for (size_t i = 0; monitoring.disable && i < KL_COUNT(tool_ids); i++)
		if (succeeds(PyObject_CallMethod(monitoring.module, "use_tool_id", "is",
						 tool_ids[i], TOOL_NAME)) &&
		    register_callbacks(tool_ids[i])) {
			monitoring.tool = tool_ids[i];
			return true;
		}
	return false;
}

static bool set_events(long bits)
{
	monitoring.bits = bits;
	return succeeds(
		PyObject_CallMethod(monitoring.module, "set_events", "il", monitoring.tool, bits));
}

static void note_holders(void)
{
	KL_SCOPED(kl_buffer) struct kl_buffer holders = { 0 };
	for (size_t i = 0; monitoring.module && i < KL_COUNT(tool_ids); i++) {
		KL_OWNED *holder =
			PyObject_CallMethod(monitoring.module, "get_tool", "i", tool_ids[i]);
		PyErr_Clear();
		KL_SCOPED(kl_utf8) struct kl_utf8 name = kl_utf8_of(holder);
		kl_buffer_printf(&holders, "%s%s", i ? ", " : "", name.text);
	}
	kl_session_note(
		KL_SOURCE_PYTHON, KL_STATUS_UNTRACED, kl_buffer_text(&holders),
		": these tools hold the ids of sys.monitoring, so no Python call was recorded");
}

static bool install(void)
{
	check_tool();
	if (monitoring.tool || claim_tool()) {
		long bits = 0;
		for (size_t i = 0; i < KL_COUNT(events); i++)
			if (!events[i].is_for_c_calls || kl_tracer_wants_builtins())
				bits |= event_bit(i);
		// Code that was hidden before may be wanted now.
		if (monitoring.has_disabled)
			succeeds(PyObject_CallMethod(monitoring.module, "restart_events", NULL));
		monitoring.has_disabled = false;
		if (set_events(bits))
			return true;
	}
	note_holders();
	return false;
}

static void uninstall(void)
{
	check_tool();
	if (monitoring.tool)
		set_events(0);
}

const struct kl_python_hooks kl_monitoring_hooks = { install, uninstall };
