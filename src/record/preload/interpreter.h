// Gets kernlight's package imported into a CPython as it starts, whatever its options, and whether
// it is the program itself, or embedded or frozen in one.
#ifndef KL_RECORD_PRELOAD_INTERPRETER_H
#define KL_RECORD_PRELOAD_INTERPRETER_H

// Looks for an interpreter in a scope of dlsym, in which the program is about to look up `name`.
void kl_interpreter_find(void *scope, const char *name);

#endif
