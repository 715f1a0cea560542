/* What the rewrites that split reductions share. split.c has the idea. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_SPLITTER_H
#define PTXLOOM_GENERATOR_PROGRAM_SPLITTER_H

#include "generator/program/positions.h"
#include "generator/program/rewrites.h"

/* A reduction, or a local that a loop adds to. */
typedef struct Cut {
    int round, statement;
    const Expr *reduction;
    const Local *accumulator;
    const Axis *axis; /* whose range is shared out */
    const Param *parts;
    AxisList subscripts; /* of those, after the part's number and the tail's */
} Cut;

/* An argmax or argmin. The cut before it has the extreme itself, by which the join picks a part. */
static inline bool finds_index(const Cut *cut) {
    return cut->reduction && cut->reduction->reduction > REDUCE_MIN;
}

typedef struct Splitter {
    Maker maker;
    const Pass *pass;
    VEC(Cut) cuts;
    int rounds;
    int *ready;        /* by statement: the rounds that must be over before its result is known */
    const Expr *count; /* of parts */
    const Expr *tail;  /* the tiles that are split, if not all of them are */
} Splitter;

/* ---- cuts.c ---- */

Splitter find_cuts(Arena *arena, const Pass *pass);

/* The loops of stores that end the pass, whose iterations blocks could share. */
typedef struct StoringLoops {
    const Statement *statement; /* the pass's last, a loop or a branch; NULL if there are none */
    const Statement *loops[2];  /* that loop, or the one that ends each arm; or NULL */
} StoringLoops;

StoringLoops find_storing_loops(const Splitter *splitter);

/* The pass's nodes, less those that have been cut and those of `skipped`, which may be NULL. */
Nodes uncut_nodes(const Splitter *splitter, const Statement *skipped);

/* ---- parts.c ---- */

/* A new pass, as its statements are copied into it. */
typedef struct Draft {
    const Splitter *splitter;
    Copier copier;
    StatementList body;
    const Expr *part;     /* the one that a block works out */
    const Expr *slot;     /* which tile of the tail it has, or NULL */
    const Expr *is_whole; /* whether it takes the whole range after all, or NULL */
    const Expr **values;  /* by cut: what add_parts found */
} Draft;

Draft start_draft(const Splitter *splitter);

void add_scratch(Splitter *splitter, Program *program);

/* Declares an axis with just this block's part of its range. */
Axis *declare_part(const Draft *draft, Copier *copier, const Axis *axis);

/* Works out this block's part of each cut in a round, and then stores those. */
void add_parts(Draft *draft, int round);
StatementList store_parts(Draft *draft, int round);

/* Copies a statement, with each of its cuts replaced: by `values`, or with none by a join. */
void add_joined(Draft *draft, int index, const Expr *const *values);

/* The same statements, with each store made only where `mask` holds. */
StatementList mask_stores(const Maker *maker, StatementList list, const Expr *mask);

/* The tile of a grid's axis in the join. Ask for those that cannot shrink first, then for the
 * contiguous one; `room` starts as the results that a block is to have. */
int64_t joining_tile(const Axis *axis, bool is_contiguous, int64_t *room);

/* Appends a pass to the schedule's program. A join gets keys of its own. */
void add_pass(Schedule *schedule, Draft *draft, const char *name, Pass pass, Schedule keys);
Schedule joining_keys(Draft *draft, Schedule keys);

/* ---- tail.c ---- */

/* Adds the passes that stand for one whose keys have `whole_tiles`. */
void split_tail(Splitter *splitter, Schedule *schedule, const Schedule *keys);

#endif
