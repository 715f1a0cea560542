/* Loads specs from strings, as if they were files in tests/frontend/include. */
#ifndef PTXLOOM_TESTS_FRONTEND_SUPPORT_H
#define PTXLOOM_TESTS_FRONTEND_SUPPORT_H

#include "generator/frontend/spec.h"
#include "tests/unit.h"

#define SPEC_FOLDER SOURCE_ROOT "/tests/frontend"

/* Put before or after some keys, this makes a kernel of them. */
#define ON_BASE "kernel: k\ninclude: [base.yaml]\n"

/* Everything lies in this, until a test ends. */
extern Arena arena;

#define SPEC_TEST(name) cmocka_unit_test_teardown(name, release_arena)
int release_arena(void **state);

typedef struct Outcome {
    Spec *spec;
    VEC(const Kernel *) kernels;
    TestCases cases; /* of the first variant */
    bool accepted;
    Diagnostics diagnostics;
    const char *messages;
} Outcome;

/* Loads a spec, and types every variant and its cases. `options` may be NULL. */
Outcome try_bytes(const char *bytes, size_t length, const SpecOptions *options);
Outcome try_text(const char *text);
Outcome try_file(const char *path, const SpecOptions *options);

/* `count` copies of a piece, in which `#` stands for the copy's number and `@` for the next. */
const char *repeat(const char *piece, int count);

/* Tries some keys on the base kernel, with such copies for `$`, and gives the memory taken. */
Outcome try_repeated(const char *form, const char *piece, int count, size_t *bytes);

/* These fail the test unless the spec is accepted without a word, or refused with these words. */
const Kernel *accept_text(const char *text);
void assert_refused(Outcome outcome, const char *words);

void assert_mentions(const char *text, const char *words);

/* The whole of a kernel as text: its params, its schedules and their statements. */
const char *kernel_text(const Kernel *kernel);
const char *statements_text(const StatementList *statements);

const char *read_file(const char *path);

/* Calls a function on each .yaml file under a folder, and counts them. */
int for_each_spec(const char *folder, void (*visit)(const char *path));

#endif
