/* How a spec's names, types and prose are spelt in C. */
#ifndef PTXLOOM_GENERATOR_HOST_NAMES_H
#define PTXLOOM_GENERATOR_HOST_NAMES_H

#include "generator/host/c_files.h"

/* A launcher's or a record's name, with the prefix. */
const char *global_name(const CUnit *unit, const char *name);

/* The names of a kernel's params, altered where C or C++ would trip. */
const char **param_names(const CUnit *unit, const Kernel *kernel);

/* `typedef struct ... } name;` */
const char *record_definition(const CUnit *unit, const Record *record);

/* A launcher's prototype, or that of its sharded form, without the semicolon. */
void append_signature(Text *text, const CUnit *unit, const Kernel *kernel, bool sharded);

/* Prose that can stand in a comment on one line, whatever it held. */
const char *comment_safe(Arena *arena, const char *prose);

#endif
