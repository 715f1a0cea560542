/* A kernel whose body is a tree, so that it can be rewritten and printed as a spec again.
 *
 *     bases.c      GEMMs and attentions with random tiles, types, layouts, epilogues and masks
 *     form.c       the tree: parsing, printing, and what a part of it reads and writes
 *     rewrites.c   changes of spelling that keep the meaning
 *     summary.c    the engines and the schedule of a compiled kernel, read from its PTX
 *
 * Every base calls its tile axes m, n, k and d, compares only integers, and keeps each subscript
 * but a tensor's first inside its dimension. The rewrites rely on that. */
#ifndef PTXLOOM_TESTS_RANDOM_SPELLINGS_SPELLINGS_H
#define PTXLOOM_TESTS_RANDOM_SPELLINGS_SPELLINGS_H

#include "generator/driver/compile.h"
#include "tests/random/tape.h"

enum { MOST_PARTS = 4 };

typedef enum FormKind {
    FORM_ATOM,     /* a name or a literal */
    FORM_OPERATOR, /* with one part or two */
    FORM_CALL,
    FORM_INDEX, /* of a tensor or a local */
    FORM_REDUCE
} FormKind;

/* An expression. No part is shared, so a rewrite may change one in place. */
typedef struct Form {
    FormKind kind;
    const char *text; /* the name, the literal or the operator */
    struct Form *parts[MOST_PARTS];
    int count;
    const char *axis;  /* of a reduction */
    const char *range; /* of that axis, as in `K by BK`; NULL if it is in scope */
} Form;

typedef struct Line Line;
typedef VEC(Line *) Lines;

/* An assignment, a loop, or a branch on `value`. */
struct Line {
    Form *target;     /* NULL unless it is an assignment */
    const char *sign; /* the `+` of `+=`, or "" */
    Form *value;
    const char *axis, *range; /* of a loop */
    Lines body;
};

typedef struct DenseTensor {
    const char *name, *kind, *type;
    const char *extents[MOST_PARTS]; /* NULL after the last */
} DenseTensor;

typedef struct Spelling {
    Arena *arena;
    VEC(DenseTensor) tensors;
    const char *scalars; /* the rest of `params` */
    const char *space;   /* `grid` and `axes`, each on one line */
    const char *rest;    /* `tiles`, `require`, `schedules` and `tests` */
    const char *zero;    /* what an accumulator starts as */
    Lines body;
    Lines reference; /* the body as it was first written */
    int names;
    Text history; /* the rewrites so far */
} Spelling;

/* ---- bases.c ---- */

Spelling random_base(Tape *tape);

/* ---- form.c ---- */

/* `text` is a YAML list of statements. */
Lines parse_lines(Arena *arena, const char *text);

const char *form_text(Arena *arena, const Form *form);
const char *spelling_text(const Spelling *spelling, bool with_reference);

Form *form_atom(Arena *arena, const char *text);
Form *form_operator(Arena *arena, const char *sign, Form *left, Form *right); /* or one, and NULL */
Form *form_copy(Arena *arena, const Form *form);

/* How often a name, an operator or a function appears. */
int form_mentions(const Form *form, const char *name);
int line_reads(const Line *line, const char *name);
int line_writes(const Line *line, const char *name);

/* Whether a line assigns to anything that the form mentions, or declares it as its axis. */
bool line_changes(const Line *line, const Form *form);
bool lines_are_independent(const Line *a, const Line *b);

/* ---- rewrites.c ---- */

extern const int rewrite_count;
const char *rewrite_name(int rewrite);

/* Applies a rewrite at a place that the seed picks, if there is any where it applies. */
void rewrite_somewhere(Spelling *spelling, int rewrite, int seed);

/* ---- summary.c ---- */

/* A line for each entry of the fast code. */
const char *summarize(Arena *arena, const Compiled *compiled);

#endif
