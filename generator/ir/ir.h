/* The compiler's IR: SSA values over named axes, with structured control flow.
 *
 * Values are of two sorts. *Pure* ones belong to no statement, never change, and equal ones are one
 * node. So there is no pass for common subexpressions, dead arithmetic or loop invariants; a pure
 * value is worked out where, and in whatever layout, its users need it. *Pinned* ones, the ops of a
 * region, have an effect, or a cost or layout of their own. They stand in order, and passes replace
 * their operands in place.
 *
 * The same IR serves twice. In the tile graph a value varies along tile axes, and broadcasts by
 * name. Lowering makes a thread graph in which no value has axes and INSTRUCTION does the rest; it
 * gets the same simplifications, ranges and known bits, now for each register. */
#ifndef PTXLOOM_GENERATOR_IR_IR_H
#define PTXLOOM_GENERATOR_IR_IR_H

#include "base/map.h"
#include "generator/ir/attributes.h"
#include "generator/ir/ops.h"
#include "generator/target/target.h"

/* The range and known bits of an integer or bool, at every position. A u64 is described as if it
 * were an i64. */
typedef struct Known {
    int64_t low, high; /* inclusive */
    uint64_t ones;     /* the bits that may be set */
} Known;

struct Value {
    ValueKind kind;
    ScalarType type;
    Operation operation;
    int id;
    int visit; /* the last traversal that came by */
    bool pinned;
    bool launch_invariant; /* the same for a whole launch, and the host can work it out */
    uint8_t role;          /* of the warps that are to run it */
    int depth;             /* the longest chain of pure values that ends here */
    int count;
    Value **operands;
    Constant constant;
    union {
        const void *attribute;
        const Param *param;
        Value *argument;
        const char *text;
        const Instruction *instruction;
        Control *control;
        Transfer *transfer;
        Reducer *reducer; /* a CARRIED or FINAL value has one if it is a partial result */
        Dot *dot;
        Reshape *reshape;
        Pipeline *pipeline;
        const Box *box;
        const Reader *reader;
        const Layout *source; /* the layout that a conversion starts from */
    };
    Buffer *buffer; /* that it fills, or works in */
    AxisSet axes;   /* of an op with no result: those that it covers */
    Region *scope;  /* the outermost region in which it can be had */
    Known known;
    const Layout *layout; /* of a pinned tile, once chosen */
    const Location *location;
};

static inline bool op_has(const Value *value, unsigned traits) {
    return op_table[value->kind].traits & traits;
}

/* Where a tile lies, or what an ADDRESS points into. */
MemorySpace space_of(const Value *value);

/* The warps that hold tiles, the one that issues TMA's loads, and the one that issues dots. */
enum { ROLE_CONSUMER, ROLE_PRODUCER, ROLE_MMA };

/* One thread issues a dot whose accumulator is in tensor memory. This says for whom. */
typedef enum Issuer {
    ISSUER_OF_BLOCK,     /* the first of the threads that hold tiles */
    ISSUER_OF_WARPGROUP, /* the first of each warpgroup, which has rows and columns of its own */
    ISSUER_IN_ROLE,      /* that of ROLE_MMA */
    ISSUER_OF_PAIR       /* the same in the first of two blocks, for both */
} Issuer;

enum { DOT_RING_BITS = 2 }; /* such an issuer has 2^this mbarriers for its dots */
enum { RECENT_CONSTANTS = 256 };

typedef struct Graph {
    Arena *arena;
    AxisTable axes;
    int thread_bits;     /* tiles are spread over 2^thread_bits threads */
    int cluster;         /* blocks in a cluster; 0 for none */
    bool specialized;    /* TMA's loads are issued by a producer warp */
    bool gathers;        /* that is a warpgroup, which starts copies by cp.async too */
    bool alternating;    /* two groups of threads take alternate points of the grid */
    bool has_subscripts; /* see Transfer */
    /* With tensor memory: where its address and the dots' mbarriers lie, and how much is taken. */
    Buffer *tensor_control;
    int tensor_columns;
    Issuer issuer;
    AxisSet sliced; /* layouts keep these in registers where they can */
    Region *body, *current;
    const Location *location; /* given to new values */
    int value_count, visit;
    Value **pure; /* a hash table */
    int pure_count, pure_capacity;
    Map specials; /* their names, so that equal ones are one pointer */
    Value *recent_constants[RECENT_CONSTANTS];
    Value operation_pattern; /* kept, since clearing a new one costs as much as the search */
} Graph;

static inline bool has_mma_role(const Graph *graph) {
    return graph->issuer == ISSUER_IN_ROLE || graph->issuer == ISSUER_OF_PAIR;
}

/* For a graph that is specialized. */
static inline RegisterShares register_shares(const Graph *graph) {
    return share_registers(graph->thread_bits + graph->alternating, graph->gathers,
                           has_mma_role(graph));
}

/* ---- Making values (graph.c) ---- */

Graph *new_graph(Arena *arena);

/* The one pure value with this kind, type, operation, constant, attribute and operands. It does
 * not simplify. Axes given in the pattern add to those of the operands. */
Value *pure_value(Graph *graph, Value pattern);

/* The same for an OPERATION, but faster. */
Value *operation_value(Graph *graph, Operation operation, ScalarType type, Value **operands,
                       int count);

/* A new pinned value in the scope of the current region, with its own copy of the operands. */
Value *detached_value(Graph *graph, Value pattern);

/* The same, and the last op of the current region. */
Value *pinned_value(Graph *graph, Value pattern);
void append_op(Graph *graph, Region *region, Value *value);

#define OPERANDS(...)                     \
    .operands = (Value *[]){__VA_ARGS__}, \
    .count = (int)(sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *))

Value *constant_value(Graph *graph, ScalarType type, Constant constant);

/* These wrap or round to the type. */
Value *integer(Graph *graph, ScalarType type, int64_t value);
Value *real(Graph *graph, ScalarType type, double value);
Value *boolean(Graph *graph, bool value);

/* What a sum, min or max gives over nothing. */
Value *identity_of(Graph *graph, Operation operation, ScalarType type);

/* 0, 1, 2... along one axis. */
Value *iota_along(Graph *graph, ScalarType type, AxisSet axis);

/* A special register or symbol that is an i32 from 0 to `high`. */
Value *special(Graph *graph, const char *name, int64_t high);

static inline Value *cluster_rank(Graph *graph, int cluster) {
    return special(graph, "%cluster_ctarank", cluster - 1);
}

static inline bool is_constant(const Value *value) {
    return value->kind == VALUE_CONSTANT;
}

static inline bool is_operation(const Value *value, Operation operation) {
    return value->kind == VALUE_OPERATION && value->operation == operation;
}

/* Whether its operands start as AT_OFFSET and the rest say. */
static inline bool is_access(const Value *value) {
    return op_table[value->kind].attribute == WITH_TRANSFER;
}

/* Whether a thread's share of a load is too much to keep from the two sides of a branch. */
static inline bool is_too_large_to_join(const AxisTable *axes, const Value *load,
                                        const Layout *layout) {
    enum { MOST_JOINED_BYTES = 64 * 4 };
    return type_bytes(load->type) << register_bits(axes, layout, load->axes).count >
           MOST_JOINED_BYTES;
}

static inline bool is_atomic(const Value *value) {
    return value->kind == VALUE_ATOMIC || value->kind == VALUE_ATOMIC_FETCH;
}

/* Whether it is a matrix product, on either sort of core. */
static inline bool is_contraction(const Value *value) {
    return value->kind == VALUE_DOT ||
           ((value->kind == VALUE_FOLD || value->kind == VALUE_REDUCE) && value->reducer->engine);
}

/* Whether it is an accumulator that an asynchronous dot may still be adding to. */
bool is_pending(const Value *value);

/* The layout in which a pinned op takes an operand that is in registers. */
const Layout *operand_layout(const Value *op, int index);

/* Whether it is the constant `number`, of whatever type. */
bool is_number(const Value *value, int64_t number);

/* Shared memory that its user arranges. */
Buffer *new_plain_buffer(Graph *graph, int64_t bytes);

/* Appends a REDUCE that starts from nothing. */
Value *new_reduce(Graph *graph, Operation operation, AxisSet axes, Value *terms, Value *mask);

/* ---- Control flow (graph.c) ---- */

/* Enters the body of a new loop. Its carried values may be added at any time until it is closed. */
Value *open_loop(Graph *graph, const char *name, Value *low, Value *high, int64_t step);
Value *add_carried(Graph *graph, Value *loop, Value *first, AxisSet axes);

/* Sets what a carried value is in the next iteration, and gives what it is after the last. */
Value *carry(Graph *graph, Value *carried, Value *next);

/* The FINAL of a carried value, or NULL if it has none yet. */
Value *final_of(const Value *carried);

/* A loop's FILTER, and its condition; or NULL. */
Value *filter_op(const Control *loop);

static inline Value *filter_of(const Control *loop) {
    const Value *filter = filter_op(loop);
    return filter ? filter->operands[0] : NULL;
}

/* Enters the body of a new GRID or ROLE. */
Value *open_control(Graph *graph, ValueKind kind, const char *name);

Value *open_branch(Graph *graph, Value *condition);
void open_otherwise(Graph *graph, Value *branch);
Value *add_join(Graph *graph, Value *branch, Value *from_body, Value *from_otherwise);

/* Leaves a loop or branch, and makes it the last op of the region round it. */
void close_control(Graph *graph, Value *control);

bool region_contains(const Region *outer, const Region *inner);

/* A search for an iteration is too short to count as a loop. */
static inline bool is_loop_body(const Region *region) {
    return region->owner && region->owner->kind == VALUE_LOOP &&
           !region->owner->control->first_only;
}

static inline bool is_in_innermost_loop(const Region *region) {
    while (region && !is_loop_body(region))
        region = region->parent;
    return region && !region->has_loops;
}

/* Where to work out, for use in `here`, what could be had in `scope`: just outside an innermost
 * loop that it does not depend on, or else here. Hoisting further costs more registers than it
 * saves. */
Region *hoisted_region(Region *here, const Region *scope);

/* ---- Arithmetic, simplified as it is made (simplify.c) ---- */

Value *operate(Graph *graph, Operation operation, ScalarType type, Value *const *operands);

/* The result has the type of the first operand, or of a `where`'s second, or is a comparison's
 * bool. The operands end with NULL. */
Value *operate_on(Graph *graph, Operation operation, Value *const *operands);

/* The order in which values are made shows in the PTX. gcc and clang work out a call's arguments in
 * opposite orders but an array's in the same, so these are macros. In any other call, let no more
 * than one argument make values. */
#define unary(graph, operation, a) operate_on(graph, operation, (Value *[4]){a})
#define binary(graph, operation, a, b) operate_on(graph, operation, (Value *[4]){a, b})
#define ternary(graph, operation, a, b, c) operate_on(graph, operation, (Value *[4]){a, b, c})
#define where(graph, condition, a, b) ternary(graph, OP_WHERE, condition, a, b)

/* `a` and a constant of its type. */
Value *with_integer(Graph *graph, Operation operation, Value *a, int64_t b);
Value *with_real(Graph *graph, Operation operation, Value *a, double b);

Value *cast(Graph *graph, ScalarType type, Value *a);
Value *reinterpret(Graph *graph, ScalarType type, Value *a);

/* `value`, of which the caller knows that low <= value < high wherever it matters. */
Value *position(Graph *graph, Value *value, Value *low, Value *high);

/* A pure value like this one, on other operands. */
Value *rebuild(Graph *graph, Value *value, Value *const *operands);

/* Splits off the constant that the simplifier keeps outermost in a sum. */
Value *split_constant(Graph *graph, Value *sum, int64_t *constant);

/* ---- Masks, as lists of conditions that must all hold (mask.c) ---- */

ValueList list_conjuncts(Graph *graph, Value *mask);

/* Both, in one order whatever the order that they came in, and with none repeated. */
Value *conjoin(Graph *graph, Value *a, Value *b);

/* Whether each conjunct of `condition` is one of `mask`. */
bool implies(Graph *graph, Value *mask, Value *condition);
/* The conjuncts of `mask` that `known` lacks. */
Value *mask_without(Graph *graph, Value *mask, Value *known);

/* Whether `claim` is known to hold where a comparison with a constant has this truth. */
bool follows_from(Graph *graph, Value *claim, Value *condition, bool truth);

/* ---- Ranges and known bits (known.c) ---- */

Known known_of_type(ScalarType type);

/* From what is known of its operands. */
Known infer_known(const Graph *graph, const Value *value);

/* Adds knowledge from outside. Values made from this one before now do not learn of it. */
void refine_known(Value *value, Known known);

/* Refines what a condition that holds for the whole launch is about. */
void assume(Value *condition);

/* From `a <= b`, that b - a is not negative. It makes that value, so first refine the two. */
void assume_differences(Graph *graph, Value *condition);

bool known_less(const Value *a, const Value *b);
bool known_multiple(const Value *value, int64_t power_of_two);

static inline bool is_never_skipped(const Control *loop) {
    return loop->never_skipped ||
           known_less(loop->counter->operands[0], loop->counter->operands[1]);
}

/* Whether each value that loops, branches and selects may have chosen is 0, or else from 0 up to
 * below the limit. */
bool known_zero_or_below(const Value *value, const Value *limit);

/* If an i64, read as unsigned, is x * base + r for a power of two and 0 <= r < base: x. Else NULL.
 */
Value *leading_digit(Value *value, int64_t *base);

static inline bool known_within(const Value *value, int64_t low, int64_t high) {
    return value->known.low >= low && value->known.high <= high;
}

static inline bool known_non_negative(const Value *value) {
    return value->known.low >= 0;
}

/* ---- Passes' tools (walk.c) ---- */

/* A pointer for each value of a graph, NULL until set. Start one as `{.arena = arena}`. */
typedef struct ValueMap {
    Arena *arena;
    struct ValueSlot *slots;
    int count, capacity;
} ValueMap;

void *value_map_get(const ValueMap *map, const Value *key);
void value_map_set(ValueMap *map, const Value *key, void *item);

/* Rewrites a graph in the order in which it runs, with `current` set to the region at hand.
 * `operand` gives the replacement for each operand of each pinned value, at the point where that is
 * needed, and may append ops. `op` is called once an op's operands and regions are done; it appends
 * the op, or whatever is to stand for it. Either may be NULL. */
typedef struct Rewriter {
    Value *(*operand)(void *context, Value *user, int index);
    void (*op)(void *context, Value *op);
    void *context;
} Rewriter;

void rewrite_graph(Graph *graph, const Rewriter *rewriter);

/* Every pinned value in a region and those inside it, in order: a loop or branch comes before what
 * it owns, and a loop's FINALs are left out. */
ValueList pinned_values(Graph *graph, const Region *region);

/* The pure values that the roots are made of, each after its operands, and the pinned ones at which
 * that stops. */
ValueList reachable_values(Graph *graph, Value *const *roots, int count);

/* The same, for the operands of some pinned values. */
ValueList values_used_by(Graph *graph, ValueList users);

/* The roots and all that they depend on, the loops and branches round them included. */
ValueList find_needed_values(Graph *graph, ValueList roots);

/* The op that defines a pinned value: itself, or its loop or branch. */
Value *defining_op(Value *value);

int list_find(ValueList list, const Value *value); /* -1 if it is not there */
void list_remove(ValueList *list, const Value *value);

/* Drops the ops, carried values and joins that are not live (prune.c). */
void prune_graph(Graph *graph);

/* ---- Substituting and cloning (clone.c) ---- */

/* Replaces what `values` maps, and rebuilds what is made from that. The map is also the memo.
 * `rule`, unless NULL, has the last word on each pure value. `op` is as in a Rewriter, and may map
 * the op's results for those that follow. */
typedef struct Mapper {
    Graph *graph;
    ValueMap *values;
    Value *(*rule)(void *context, Value *original, Value *rebuilt);
    void (*op)(void *context, Value *op);
    void *context;
} Mapper;

void map_graph(const Mapper *mapper);
Value *substitute(Graph *graph, Value *value, ValueMap *replacements);
Transfer *substitute_transfer(Graph *graph, Transfer *transfer, ValueMap *replacements);

/* Gives a pinned value's copy its layout, location and range, and maps the one to the other. */
void copy_traits(Value *copy, const Value *original, ValueMap *copies);

/* Gives a new loop or branch the settings of another. */
void copy_control(Control *copy, const Control *original);

/* Appends a copy of an op to the current region, on the copies of its operands, and maps its
 * results to the copy's. Of what is inside a loop or branch, it copies only what `only` has, unless
 * that is NULL. A branch that turns out to be decided gives way to its side, and gives NULL. */
Value *clone_op(Graph *graph, Value *op, ValueMap *copies, const ValueMap *only);
void clone_ops(Graph *graph, ValueList ops, ValueMap *copies, const ValueMap *only);

/* The same for a loop, over another range. */
Value *clone_loop(Graph *graph, const Value *loop, Value *low, Value *high, ValueMap *copies,
                  const ValueMap *only);

/* The same for some of its iterations, by their numbers from 0. */
Value *clone_iterations(Graph *graph, const Value *loop, Value *first, Value *end,
                        ValueMap *copies);

#endif
