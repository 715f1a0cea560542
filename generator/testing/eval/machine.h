/* The evaluator's insides.
 *
 * It runs one block at a time, and works out each expression for a whole tile at once. A Cursor
 * says where an axis now stands. A Tile holds a Number for each present position of its axes, so
 * absent positions need no mask: they do not exist. Each Expr has a Node, which keeps its last Tile
 * until something that it depends on changes. */
#ifndef PTXLOOM_GENERATOR_TESTING_EVAL_MACHINE_H
#define PTXLOOM_GENERATOR_TESTING_EVAL_MACHINE_H

#include "generator/testing/eval/memory.h"

#include <setjmp.h>

typedef struct Node Node;

typedef struct Cursor {
    const Axis *axis;
    Node *low, *high;
    int64_t first, length; /* the present positions */
    int64_t end;
    int64_t moved; /* when, by the machine's clock */
} Cursor;

typedef VEC(Cursor *) Shape;

/* Dense, with the last axis varying fastest. */
typedef struct Tile {
    Shape shape;
    Number *items;
    int64_t count, capacity;
    Origin origin;
} Tile;

/* A tensor, with its shape and strides worked out. */
typedef struct View {
    Memory *memory;
    int64_t *extents, *stride_bytes;
    Reach *reach;  /* NULL unless loads are counted */
    bool *reached; /* by element, gaps included */
} View;

/* One subscript of an access, into the tensor or an array in a record. */
typedef struct Subscript {
    Node *index;
    int64_t extent, stride_bytes;
    bool halves;              /* it counts half bytes, in a record */
    const bool *null_entries; /* as in Argument */
} Subscript;

/* An access, and the byte that each of its positions reaches. */
typedef struct Address {
    const Access *access;
    const View *view;
    Memory *memory;
    VEC(Subscript) subscripts;
    int64_t *offsets; /* OUTSIDE, DOUBTFUL, or not negative */
    int64_t capacity;
    bool updates; /* it is that of a store whose value is made from the element's */
} Address;

enum { OUTSIDE = -1, DOUBTFUL = -2 };

struct Node {
    const Expr *expr;
    Tile tile;
    int64_t made; /* when `tile` was, or 0 */
    Shape needs;  /* the axes that it depends on, scalar ones too */
    bool mutable; /* it reads a local, or a tensor that is written */
    Node *operands[3];
    Cursor *cursor;
    Tile *local;
    const Tile *source; /* the local that it gathers from, at `subscripts` */
    Node **subscripts;
    Number *lines; /* room for a scan's work, as is the next */
    struct Ranked *ranked;
    Address address;
    Shape binders, domain; /* a reduction's axes; its result's, and then those that are tiles */
    struct Running *running;
    int64_t running_capacity;
    struct Factor *factors; /* the two of a sum of products */
    double largest;         /* so far: a forgiving cast's operand, or a float sum's result */
    double uncancelled;     /* so far: what a float sum's terms would come to with random signs */
};

typedef struct Machine {
    Arena *arena;
    const Argument *arguments;
    EvaluationOptions options;
    Evaluation *evaluation;
    Map parts; /* the Node, Cursor, Tile or View of each part of the tree, by its address */
    int64_t clock, changed; /* `changed` is when a local or a tensor last was */
    Moment now;
    int doubts; /* how many of the enclosing branches may or may not be taken */
    Races *races;
    Race racing_load;       /* the latest, which may have been masked off */
    int64_t racing_block;   /* that made it */
    int64_t stores;         /* statements that have stored so far */
    VEC(const Node *) sums; /* of floats */
    jmp_buf stop;
} Machine;

_Noreturn void machine_stop(Machine *machine, EvaluationStatus status, Location location);

/* Counts work, and stops past the limit. */
void machine_spend(Machine *machine, int64_t work, Location location);

/* ---- tile.c ---- */

bool shape_has(const Shape *shape, const Cursor *cursor);
int64_t shape_count(Machine *machine, const Shape *shape, Location location);

/* How far apart two neighbours along an axis lie in a shape: 0 if it does not have that axis. */
int64_t shape_step(const Shape *shape, const Cursor *cursor);

/* Makes room for the present positions of its shape. */
void tile_resize(Machine *machine, Tile *tile, Location location);

enum { WALK_AXES = 32, WALK_TILES = 3 };

/* Visits the positions of a shape in runs, and finds each in up to three others that are parts of
 * it: for i below `length`, position i of the run is item at[t] + i * step[t] of shape t.
 *
 *     for (walk_start(&walk, ...); walk.length; walk_next(&walk)) */
typedef struct Walk {
    int64_t length, at[WALK_TILES], step[WALK_TILES];
    int rank;
    struct WalkAxis {
        int64_t position, length, step[WALK_TILES];
    } axes[WALK_AXES];
} Walk;

/* Shapes may be NULL. The whole shape's count must have been checked. */
void walk_start(Walk *walk, const Shape *whole, const Shape *a, const Shape *b, const Shape *c);
void walk_next(Walk *walk);

/* The item of `tile` at position `index` of `whole`. */
const Number *tile_item(const Tile *tile, const Shape *whole, int64_t index);

/* ---- node.c ---- */

/* What stands for a part of the tree: zeroed and `fresh` the first time. */
void *machine_part(Machine *machine, const void *key, size_t bytes, bool *fresh);

Node *node_of(Machine *machine, const Expr *expr);
Cursor *cursor_of(Machine *machine, const Axis *axis);
Tile *local_of(Machine *machine, const Local *local);
Shape shape_of(Machine *machine, const AxisList *axes);
void address_prepare(Machine *machine, Address *address, const Access *access);

/* Valid until an axis that it depends on moves, or the next statement. */
const Tile *node_value(Machine *machine, Node *node);

/* The Arithmetic of an operation whose operands have been worked out. */
Arithmetic node_arithmetic(const Machine *machine, Node *node);

/* These put a cursor on the first step of its range and on the next, or say that there is none. */
bool cursor_start(Machine *machine, Cursor *cursor);
bool cursor_next(Machine *machine, Cursor *cursor);

/* ---- access.c ---- */

void load_tile(Machine *machine, Node *node);

/* Runs a store or an atomic. `condition` may be NULL, and so may `found`, which has the same shape.
 */
void store_tile(Machine *machine, const Statement *statement, Address *address, const Shape *shape,
                const Tile *value, const Tile *condition, Tile *found);

/* ---- gather.c and scan.c ---- */

void gather_tile(Machine *machine, Node *node);
void look_up_tile(Machine *machine, Node *node);
void find_given(Machine *machine, Node *node);
void scan_tile(Machine *machine, Node *node);

/* ---- reduce.c ---- */

void reduce_tile(Machine *machine, Node *node);

/* For Evaluation.cancellation. */
double worst_cancellation(const Machine *machine);

#endif
