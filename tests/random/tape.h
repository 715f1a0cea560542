/* A random spec is a function of a tape of choices, and every tape gives a valid spec. Choice 0 is
 * always the plainest. So a failure is shrunk by editing its tape, with no knowledge of specs. */
#ifndef PTXLOOM_TESTS_RANDOM_TAPE_H
#define PTXLOOM_TESTS_RANDOM_TAPE_H

#include "base/vec.h"
#include "generator/testing/harness/random.h"

#include <stdbool.h>

typedef VEC(int) Choices;

/* The choices that made one expression or statement. */
typedef struct Span {
    int start, end;
} Span;

typedef struct Tape {
    Arena *arena;
    Random random;
    const Choices *replayed; /* or NULL; zeros follow its end */
    Choices made;
    VEC(Span) spans;
} Tape;

/* From 0 up to `count`, which is left out. */
int tape_choose(Tape *tape, int count);

/* True one time in `odds`. */
bool tape_chance(Tape *tape, int odds);

/* Marks the choices from `start` on as belonging together. */
void tape_close_span(Tape *tape, int start);

/* Makes something from the tape, and says whether it still fails. */
typedef bool TapeTest(Tape *tape, void *context);

/* The plainest tape found that fails as `failing` does, within a number of tests. */
Tape tape_shrink(Tape failing, TapeTest *fails, void *context, int budget);

#endif
