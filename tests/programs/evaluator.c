// Another tool's frame evaluator (PEP 523), for Python 3.10 and 3.11 to load with ctypes.PyDLL.
#include <stdbool.h>

typedef void *evaluator(void *state, void *frame, int is_throw);

// The interpreter's own names, which a test cannot count on having headers for.
extern evaluator default_evaluator __asm__("_PyEval_EvalFrameDefault");
extern void *get_interpreter(void) __asm__("PyInterpreterState_Get");
extern evaluator *get_evaluator(void *interpreter) __asm__("_PyInterpreterState_GetEvalFrameFunc");
extern void set_evaluator(void *interpreter,
			  evaluator *function) __asm__("_PyInterpreterState_SetEvalFrameFunc");

void install(bool passes_frames_on);
void uninstall(void);

static evaluator *replaced, *next;

static void *evaluate(void *state, void *frame, int is_throw)
{
	return next(state, frame, is_throw);
}

void install(bool passes_frames_on)
{
	replaced = get_evaluator(get_interpreter());
	next = passes_frames_on ? replaced : default_evaluator;
	set_evaluator(get_interpreter(), evaluate);
}

void uninstall(void)
{
	set_evaluator(get_interpreter(), replaced);
}
