/* The compiler's IR: SSA values over named axes, with structured control flow.
 *
 * Values are of two sorts. *Floating* ones are pure: they belong to no statement, never change, and
 * equal ones are one node. So there is no pass for common subexpressions, dead arithmetic or loop
 * invariants; a floating value is worked out where, and in whatever layout, its users need it.
 * *Pinned* ones have an effect, or a cost or layout of their own. They stand in order in a region,
 * and passes replace their operands in place.
 *
 * The same IR serves twice. In the tile graph a value varies along tile axes, and broadcasts by
 * name. Lowering makes a thread graph in which no value has axes and INSTRUCTION does the rest; it
 * gets the same simplifications and facts, now for each register. */
#ifndef PTXLOOM_GENERATOR_TILE_IR_H
#define PTXLOOM_GENERATOR_TILE_IR_H

#include "generator/frontend/tree.h"
#include "generator/layout/swizzle.h"
#include "generator/target/matrix.h"

/* X(kind, name), with the operands and the fields that each kind uses. */
#define VALUE_KINDS(X)                                                                             \
    /* Floating. */                                                                                \
    X(CONSTANT, "constant")                                                                        \
    X(PARAM, "param")         /* param: a dim, a scalar, or a tensor's address */                  \
    X(ARGUMENT, "argument")   /* argument: a fixed value of the tile graph, passed to the entry */ \
    X(SPECIAL, "special")     /* text: a PTX special register or symbol */                         \
    X(IOTA, "iota")           /* 0, 1, 2... along its one axis */                                  \
    X(POSITION, "position")   /* (value, low, high): the value, known to lie in that range */      \
    X(OPERATION, "operation") /* operation */                                                      \
    X(PART, "part")           /* (instruction): its result that `constant` numbers */              \
    /* Floating or pinned: a load is pinned if the pass writes its tensor. */                      \
    X(LOAD, "load")               /* (offset, mask, wide, start): transfer */                      \
    X(INSTRUCTION, "instruction") /* instruction */                                                \
    /* Owned by a loop or a branch. */                                                             \
    X(COUNTER, "counter") /* (low, high, main part's end), in steps of `constant` */               \
    X(IN_MAIN, "in_main") /* whether a split loop is in its main part */                           \
    X(CARRIED, "carried") /* (first, next) */                                                      \
    X(FINAL, "final")     /* (carried): its value after the loop */                                \
    X(JOIN, "join")       /* (from the body, from otherwise) */                                    \
    /* Pinned. */                                                                                  \
    X(LOOP, "loop")       /* control */                                                            \
    X(BRANCH, "branch")   /* (condition): control */                                               \
    X(STORE, "store")     /* (offset, mask, wide, start, value): transfer */                       \
    X(ATOMIC, "atomic")   /* the same */                                                           \
    X(START, "start")     /* (value): reducer. A partial result that adds up to the value */       \
    X(FOLD, "fold")       /* (partial, terms, mask): reducer. Folds within each thread */          \
    X(FINISH, "finish")   /* (partial): reducer. Folds across threads */                           \
    X(PRODUCT, "product") /* (sum, a, b): product. On the tensor cores */                          \
    X(AWAIT, "await") /* (product, work to do first): the sums, `constant` later ones running */   \
    X(EXCHANGE, "exchange") /* (value): buffer. The same tile in another layout */                 \
    X(PUT, "put")           /* (value): buffer */                                                  \
    X(COPY, "copy")         /* (offset, mask, wide, start, slot): transfer, buffer */              \
    X(COMMIT, "commit")     /* closes a group of copies */                                         \
    X(WAIT, "wait")         /* (copy...): until at most `constant` groups are in flight */         \
    X(FETCH, "fetch")       /* (slot): buffer. A window's is its address */                        \
    X(ACQUIRE, "acquire")   /* ring: waits for its next slot, and is that slot's number */         \
    X(FILL, "fill")         /* (slot, coordinate...): box, buffer. A TMA load */                   \
    X(TRIM, "trim")         /* (slot, mask, whole): transfer, buffer. Zeroes a FILL's excess */    \
    X(RELEASE, "release")   /* (slot, condition): ring */                                          \
    X(SEND, "send")         /* (value, coordinate...): box, buffer. A TMA store */                 \
    X(BARRIER, "barrier")

typedef enum ValueKind {
#define X(kind, name) VALUE_##kind,
    VALUE_KINDS(X)
#undef X
} ValueKind;

/* The operands of loads, stores, atomics and copies. `start` is the address of the block's slice of
 * the tensor, and an offset counts scalars of the access's type from there. Where the mask is false
 * a load gives 0. `wide` is fixed for the launch, and says whether the transfer's vector may be
 * used. */
enum { AT_OFFSET, AT_MASK, AT_WIDE, AT_START, AT_VALUE, AT_SLOT = AT_VALUE };

typedef struct Value Value;
typedef VEC(Value *) ValueList;

typedef struct Region {
    struct Region *parent;
    Value *owner; /* a loop or a branch; NULL for the entry's body */
    int depth;
    bool has_loops;
    ValueList steps; /* in a thread graph a floating value may be listed too: "by now, if at all" */
} Region;

typedef struct Control {
    const char *name;
    Region *body, *otherwise;
    Value *counter, *in_main;
    ValueList merges; /* a loop's CARRIED values, or a branch's JOINs */
    ValueList finals; /* a loop's FINAL for each of those */
    bool keep_rolled, never_skipped;
    bool divergent;         /* a branch that a warp's lanes may take differently */
    const Value *in_flight; /* a PRODUCT that is still running when its turn of the loop ends */
    Value *delayed;         /* a PRODUCT that is to run a turn late */
} Control;

/* What one bit of the number of the thread that touches an element is, in terms of the element. */
typedef struct Owner {
    enum { OWNER_UNKNOWN, OWNER_ZERO, OWNER_SUBSCRIPT } kind;
    int subscript, bit; /* that bit of that subscript, less `base` if there is one */
    const Value *base;
} Owner;

/* How a tile moves to or from a tensor. */
typedef struct Transfer {
    const Param *tensor;
    Bits vector;                   /* register bits that count consecutive, aligned elements */
    uint32_t sliced;               /* the dimensions whose subscripts went into `start` */
    ValueList subscripts;          /* these two hold until integers are narrowed */
    Value *bounds;                 /* the part of the mask that keeps it inside the tensor */
    Owner owners[MAX_THREAD_BITS]; /* of a pinned access */
    /* Of an access to a record, until windows are opened: the part of the offset that lies within
     * the record, and the part of `bounds` that does not. */
    Value *field, *record_bounds;
    bool unaligned;          /* its vector, in a window, is cut from the words that it overlaps */
    const Layout *in_window; /* of a load from a window: the layout that suits its banks */
} Transfer;

/* A partial result varies along the kept axes, and also between the threads that `layout` spreads
 * along the reduced ones. */
typedef struct Reducer {
    Operation operation; /* OP_ADD, OP_MIN or OP_MAX */
    AxisSet axes;
    Layout layout;
    bool tiled;          /* a product on the ordinary cores, with its operands in shared memory */
    const Layout *given; /* by a window whose records it works on, or NULL */
} Reducer;

typedef struct Product {
    const MatrixInstruction *instruction;
    AxisSet summed;
    Bits m, n, k; /* the bits of each side, lowest first; NO_BIT pads a side that is too short */
    Layout a, b;  /* of the operands */
    Engine engine;
    int warpgroup_n_bits; /* those of n that one wgmma covers */
    /* For an operand that is read straight from shared memory: the bytes of a row there, and
     * whether that runs along m or n. */
    int spans[2];
    bool transposed[2];
} Product;

/* Rows of a tensor that lie in shared memory as they do there. */
typedef struct Window {
    Value *places;  /* of the copy's elements, in bytes */
    Value *present; /* false past a row's end, as its length need not be a power of two */
    Value *end;     /* the offset at which the tensor ends, if that may be within a vector */
} Window;

typedef struct Buffer {
    ScalarType type;
    AxisSet axes;
    Layout writer, reader;
    Bits fragment;      /* the register bits that a reader wants side by side */
    const Bits *vector; /* what asynchronous copies need to be consecutive, or NULL */
    int span;           /* the bytes of a row, where an instruction dictates its swizzle; else 0 */
    bool by_hardware;   /* wgmma or TMA reads it, in the hardware's swizzle */
    bool lasting;       /* in use from the entry's start to its end */
    const Window *window; /* or NULL. Its swizzle has one element, which is all of it */
    int slots;            /* more than 1 for a pipeline's ring */
    Swizzle swizzle;      /* an exchange takes a round for each setting of the bits not in it */
    int64_t offset;
    int first_use, last_use;
} Buffer;

static inline int64_t buffer_bytes(const Buffer *buffer) {
    return swizzle_bytes(&buffer->swizzle) * buffer->slots;
}

static inline bool buffers_overlap(const Buffer *a, const Buffer *b) {
    return a->offset < b->offset + buffer_bytes(b) && b->offset < a->offset + buffer_bytes(a);
}

/* Slots that a producer thread fills and the other threads drain, each with two mbarriers. */
typedef struct Ring {
    int number, slots;
    int64_t bytes; /* that arrive in a slot */
    int blocks;    /* that fill each other's slots */
    Buffer barriers;
} Ring;

/* How TMA moves a buffer: the first `bits` of its swizzle in each instruction. The tensor map's
 * first dimension is the tile's inner axis, and its second the other. */
typedef struct Box {
    const Ring *ring;
    int map, bits;
    AxisSet inner;
    bool multicast; /* the blocks of a cluster each load a part for all */
} Box;

/* PTX text, in the notation of lower/notation.h. With one result the instruction is that value;
 * with more, its PARTs are. */
typedef struct Instruction {
    const char *text;
    int results;
    ScalarType result_type;
    bool guarded; /* the last operand is a predicate; where it is false the results are 0 */
    bool effect;  /* it runs even if no result is used */
} Instruction;

/* What holds for an integer or bool at every position. A u64 is described as if it were an i64. */
typedef struct Facts {
    int64_t low, high; /* inclusive */
    uint64_t ones;     /* the bits that may be set */
} Facts;

struct Value {
    ValueKind kind;
    ScalarType type;
    Operation operation;
    int id;
    int visit; /* the last traversal that came by */
    bool pinned;
    bool fixed;           /* the same for a whole launch, and the host can work it out */
    bool left_running;    /* a PRODUCT whose sums are had from an AWAIT */
    bool barrier_follows; /* a TRIM that needs none of its own */
    int depth;            /* the longest chain of floating values that ends here */
    int count;
    Value **operands;
    Constant constant;
    union {
        const void *detail;
        const Param *param;
        Value *argument;
        const char *text;
        const Instruction *instruction;
        Control *control;
        Transfer *transfer;
        Reducer *reducer; /* also of a CARRIED or FINAL partial result */
        Product *product;
        Ring *ring;
        const Box *box;
    };
    Buffer *buffer;
    AxisSet axes; /* of a store, atomic, put or copy: those that it covers */
    Region *home; /* the outermost region in which it can be had */
    Facts facts;
    const Layout *layout; /* of a pinned tile, once chosen */
    const Place *place;
};

enum { RECENT_CONSTANTS = 256 };

typedef struct Graph {
    Arena *arena;
    AxisTable axes;
    Region *body, *current;
    const Place *place; /* given to new values */
    int value_count, visit;
    Value **floating; /* a hash table */
    int floating_count, floating_capacity;
    Value *recent_constants[RECENT_CONSTANTS];
    Value operation_pattern; /* kept, since clearing a new one costs as much as the search */
} Graph;

/* ---- Making values (graph.c) ---- */

Graph *new_graph(Arena *arena);

/* The one floating value with this kind, type, operation, constant, detail and operands. It does
 * not simplify. Axes given in the pattern add to those of the operands. */
Value *floating_value(Graph *graph, Value pattern);

/* The same for an OPERATION, but faster. */
Value *operation_value(Graph *graph, Operation operation, ScalarType type, Value **operands,
                       int count);

/* A new pinned value at home in the current region, with its own copy of the operands. */
Value *detached_value(Graph *graph, Value pattern);

/* The same, and the last step of the current region. */
Value *pinned_value(Graph *graph, Value pattern);
void append_step(Graph *graph, Region *region, Value *value);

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

static inline bool is_constant(const Value *value) {
    return value->kind == VALUE_CONSTANT;
}

static inline bool is_operation(const Value *value, Operation operation) {
    return value->kind == VALUE_OPERATION && value->operation == operation;
}

static inline bool is_access(const Value *value) {
    return value->kind == VALUE_LOAD || value->kind == VALUE_STORE || value->kind == VALUE_ATOMIC ||
           value->kind == VALUE_COPY;
}

/* Whether it is a matrix product, on either sort of core. */
static inline bool is_product(const Value *value) {
    return value->kind == VALUE_PRODUCT || (value->kind == VALUE_FOLD && value->reducer->tiled);
}

/* Whether it is the constant `number`, of whatever type. */
bool is_number(const Value *value, int64_t number);

/* ---- Control flow (graph.c) ---- */

/* Enters the body of a new loop. Its carried values may be added at any time until it is closed. */
Value *open_loop(Graph *graph, const char *name, Value *low, Value *high, int64_t step);
Value *add_carried(Graph *graph, Value *loop, Value *first, AxisSet axes);

/* Sets what a carried value is in the next turn, and gives what it is after the last. */
Value *carry(Graph *graph, Value *carried, Value *next);

Value *open_branch(Graph *graph, Value *condition);
void open_otherwise(Graph *graph, Value *branch);
Value *add_join(Graph *graph, Value *branch, Value *from_body, Value *from_otherwise);

/* Leaves a loop or branch, and makes it the last step of the region round it. */
void close_control(Graph *graph, Value *control);

bool region_contains(const Region *outer, const Region *inner);

static inline bool is_loop_body(const Region *region) {
    return region->owner && region->owner->kind == VALUE_LOOP;
}

static inline bool is_in_innermost_loop(const Region *region) {
    while (region && !is_loop_body(region))
        region = region->parent;
    return region && !region->has_loops;
}

/* Where to work out, for use in `here`, what could be had in `home`: just outside an innermost loop
 * that it does not depend on, or else here. Hoisting further costs more registers than it saves. */
Region *hoisted_region(Region *here, const Region *home);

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

/* A floating value like this one, on other operands. */
Value *rebuild(Graph *graph, Value *value, Value *const *operands);

/* Splits off the constant that the simplifier keeps outermost in a sum. */
Value *split_constant(Graph *graph, Value *sum, int64_t *constant);

/* ---- Masks, as lists of conditions that must all hold (mask.c) ---- */

ValueList list_conjuncts(Graph *graph, Value *mask);

/* Both, in one order whatever the order that they came in, and with none repeated. */
Value *conjoin(Graph *graph, Value *a, Value *b);

/* Whether each conjunct of `condition` is one of `mask`. */
bool implies(Graph *graph, Value *mask, Value *condition);

/* Whether `claim` is known to hold where a comparison with a constant has this truth. */
bool follows_from(Graph *graph, Value *claim, Value *condition, bool truth);

/* ---- Facts (facts.c) ---- */

Facts facts_of_type(ScalarType type);

/* From the facts of its operands. */
Facts infer_facts(const Graph *graph, const Value *value);

/* Adds knowledge from outside. Values made from this one before now do not learn of it. */
void refine_facts(Value *value, Facts facts);

/* Refines what a condition that holds for the whole launch is about. */
void assume(Value *condition);

/* From `a <= b`, that b - a is not negative. It makes that value, so first refine the two. */
void assume_differences(Graph *graph, Value *condition);

bool known_less(const Value *a, const Value *b);
bool known_multiple(const Value *value, int64_t power_of_two);

/* Whether each value that loops, branches and selects may have chosen is 0, or else from 0 up to
 * below the limit. */
bool known_zero_or_below(const Value *value, const Value *limit);

/* If an i64, read as unsigned, is x * base + r for a power of two and 0 <= r < base: x. Else NULL.
 */
Value *leading_digit(Value *value, int64_t *base);

static inline bool known_within(const Value *value, int64_t low, int64_t high) {
    return value->facts.low >= low && value->facts.high <= high;
}

static inline bool known_natural(const Value *value) {
    return value->facts.low >= 0;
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
 * needed, and may append steps. `step` is called once a step's operands and regions are done; it
 * appends the step, or whatever is to stand for it. Either may be NULL. */
typedef struct Rewriter {
    Value *(*operand)(void *context, Value *user, int index);
    void (*step)(void *context, Value *step);
    void *context;
} Rewriter;

void rewrite_graph(Graph *graph, const Rewriter *rewriter);

/* Every pinned value in a region and those inside it, in order: a loop or branch comes before what
 * it owns, and a loop's FINALs are left out. */
ValueList pinned_values(Graph *graph, const Region *region);

/* `value` with what `replacements` maps replaced. The map also serves as the memo. */
Value *substitute(Graph *graph, Value *value, ValueMap *replacements);

/* The same, in every operand of the graph. */
void substitute_everywhere(Graph *graph, ValueMap *replacements);

/* The floating values that the roots are made of, and the pinned ones at which that stops. */
ValueList reachable_values(Graph *graph, Value *const *roots, int count);

/* The same, for the operands of some pinned values. */
ValueList values_used_by(Graph *graph, ValueList users);

/* The roots and all that they depend on, the loops and branches round them included. */
ValueList find_needed_values(Graph *graph, ValueList roots);

/* Drops the steps, carried values and joins that are not live (prune.c). */
void prune_graph(Graph *graph);

/* Appends the graph as text (dump.c). */
void dump_graph(Text *text, Graph *graph);

#endif
