/* The state that the files of the lowering pass share. */
#ifndef PTXLOOM_GENERATOR_CODEGEN_LOWERER_H
#define PTXLOOM_GENERATOR_CODEGEN_LOWERER_H

#include "generator/ir/engine.h"

/* One thread's share of a tile. Bit i of an element's number stands for registers.items[i]. */
typedef struct Tile {
    Bits registers;
    Value **elements;
} Tile;

static inline uint32_t tile_size(const Tile *tile) {
    return 1U << tile->registers.count;
}

#define FIRST_OF_WARP "shfl.sync.idx.b32 #0, $0, 0, 31, -1;"

typedef struct Lowerer {
    Unit *unit;
    const AxisTable *axes;
    Graph *graph; /* the thread graph */
    ValueMap lowered;
    Map instructions;
    Map arrays;           /* the name of each in the unit's data, by its contents */
    Value *thread;        /* its number among those that tiles are spread over */
    Value *renewed;       /* the same for indices, where they are to be worked out anew; or NULL */
    Value *first_of_warp; /* lane 0's number, which ptxas knows to be the same across the warp */
    const Control *role;  /* that is being lowered, or NULL */
    Value *group;         /* which of the role's groups the thread is in */
    VEC(Pipeline *) pipelines; /* those with mbarriers */
    struct Cursor *cursors;    /* two for each of those */
    VEC(const Box *) boxes;    /* by the number of their tensor maps */
    Value *tensor_base,
        *warp_tensor_base;   /* its issuer's first column, at lane 0 and at its warp's */
    Value *dots_issued;      /* a variable: how many dots its issuer has committed */
    const Value *known_wide; /* the `wide` of a load, where a branch has found it true */
    ValueList unread;        /* loads that wait for their first use, or else the next barrier */
    bool reads_late; /* some of those read a tensor, and so must precede the next store too */
} Lowerer;

/* ---- tile.c ---- */

void define_scalar(Lowerer *lowerer, const Value *value, Value *scalar);

Tile *new_tile(Lowerer *lowerer, const Value *value, const Layout *layout, AxisSet axes);

void define_tile(Lowerer *lowerer, const Value *value, const Tile *tile);

/* This thread's share of a value. A pinned value must be defined already, in this layout. */
const Tile *lower_value(Lowerer *lowerer, Value *value, const Layout *layout);
Value *lower_scalar(Lowerer *lowerer, Value *value);

/* Like lower_value, but broadcast to another tile's registers. */
Value **lower_over(Lowerer *lowerer, Value *value, const Layout *layout, const Bits *registers);

/* A new tile with the axes of `shape`, holding `value` broadcast to those. */
Tile *lower_copy_of(Lowerer *lowerer, const Value *shape, Value *value, const Layout *layout);

/* The XOR of images[i] for each bit i that is set in a number, or in a thread's. */
Value *map_bits(Graph *graph, Value *number, int count, const uint32_t *images);
Value *map_thread_bits(Lowerer *lowerer, Value *thread, const uint32_t images[MAX_THREAD_BITS]);

/* Whether these bits of the thread's number are all 0. */
Value *thread_bits_clear(Lowerer *lowerer, unsigned mask);

/* Whether this thread has the first copy of its elements of a tile. */
Value *is_first_copy(Lowerer *lowerer, const Layout *layout, AxisSet axes);

/* ---- instruction.c ---- */

enum { MOST_WORDS = 4, MOST_OPERANDS = 24 };

static inline Instruction effect(const char *text) {
    return (Instruction){.text = text, .effect = true};
}

static inline Instruction giving(const char *text, int results, ScalarType type) {
    return (Instruction){.text = text, .results = results, .result_type = type};
}

/* An instruction being put together. */
typedef struct Call {
    Instruction instruction;
    Value *operands[MOST_OPERANDS];
    int count;
    Value *guard; /* NULL for always */
    int64_t offset;
} Call;

typedef enum Placement {
    PLACE_HERE,
    PLACE_ANYWHERE,      /* it is pure: here, or before a loop that it does not depend on */
    PLACE_AT_USE,        /* it is pure, and waits for its first use */
    PLACE_BEFORE_BARRIER /* at its first use, but before the next barrier */
} Placement;

static inline bool is_pure(Placement placement) {
    return placement == PLACE_ANYWHERE || placement == PLACE_AT_USE;
}

static inline void add_operand(Call *call, Value *operand) {
    call->operands[call->count++] = operand;
}

/* `results` may be NULL if the instruction has none. */
void emit_call(Lowerer *lowerer, Call call, Placement placement, Value **results);

/* A pure instruction is printed at its first use. result_of picks one of several results. */
Value *pure_instruction(Lowerer *lowerer, Instruction instruction, Value **operands, int count);
Value *result_of(Graph *graph, Value *instruction, int index);
void emit_effect(Lowerer *lowerer, const char *text);
void emit_effect_on(Lowerer *lowerer, const char *text, Value *operand, int64_t offset,
                    Value *guard);
Value *emit_unary(Lowerer *lowerer, const char *text, ScalarType type, Value *operand);

/* A copy in a register of its own, made here. Instructions may then change it in place, as long as
 * it is read only by another such copy. */
Value *emit_copy(Lowerer *lowerer, Value *value);
void emit_assignment(Lowerer *lowerer, Value *variable, Value *value); /* of 32 bits */
void finish_loads(Lowerer *lowerer);

/* Works out a value here rather than at its first use. */
void make_here(Lowerer *lowerer, Value *value);

/* How a run of elements is packed for a load or store: in `count` registers of `type`. */
typedef struct Words {
    ScalarType element, type;
    int elements, count;
    const char *suffix; /* of ld and st, such as `v4.b32` */
} Words;

Words words_for(ScalarType element, int elements);

/* `{$2, $3}`: the text of `count` operands or results from the `first`. */
const char *register_list(Arena *arena, char sigil, int first, int count);

/* A run's elements are those at `base` with each setting of the bits that `run` renumbers. */
void pack_words(Graph *graph, Words words, Value *const *elements, uint32_t base,
                const Renumbering *run, Call *call);
void unpack_words(Graph *graph, Words words, Value *const *results, Value **elements, uint32_t base,
                  const Renumbering *run);

/* A tile's registers as runs along some of its bits. */
typedef struct Runs {
    Renumbering within, starts;
    Bits others;
    uint32_t count;
} Runs;

Runs runs_along(const Bits *registers, const Bits *run);

/* ---- pairs.c ---- */

/* Whether f32 arithmetic on a tile of so many registers is to be done two elements at a time. */
bool works_in_pairs(const Lowerer *lowerer, int register_bits);

/* Replaces two elements by one instruction's results, if they are alike and the target has one. */
void pair_up(Lowerer *lowerer, Value **first, Value **second);

/* ---- global.c ---- */

/* The address of an element, less the constant that goes into the instruction. */
Value *global_address(Lowerer *lowerer, const Value *access, Value *start, Value *offset,
                      int64_t *immediate);

const Tile *lower_load(Lowerer *lowerer, Value *load, const Layout *layout);
void lower_store(Lowerer *lowerer, Value *store);

/* ---- shared.c ---- */

/* Where the block's shared memory starts. */
Value *shared_base(Lowerer *lowerer);
Value *add_padding(Graph *graph, const Swizzle *swizzle, Value *offset);

/* The address of a buffer; the address of the stage that holds `contents`; and that stage's offset
 * from shared_base, in units of `unit` bytes. */
Value *buffer_address(Lowerer *lowerer, const Buffer *buffer);
Value *contents_address(Lowerer *lowerer, const Value *contents);
Value *contents_offset(Lowerer *lowerer, const Value *contents, int unit);

/* One round of a buffer that holds only a part of its tile: the registers from `first` on, in the
 * threads for which `mine` is true. */
typedef struct Round {
    uint32_t first;
    Value *mine;
} Round;

void write_tile(Lowerer *lowerer, const Value *op, const Tile *tile, Round round);
void read_tile(Lowerer *lowerer, const Value *op, const Buffer *buffer, Tile *tile, uint32_t first,
               Value *stage);

/* The bytes that this thread wrote to a buffer, in words. */
ValueList read_own_words(Lowerer *lowerer, const Value *op, const Value *contents,
                         const Tile *tile);
/* Lets wgmma and TMA see what ordinary stores have written to a buffer, after the next barrier. */
void publish_buffer(Lowerer *lowerer, const Buffer *buffer);
void lower_shared_store(Lowerer *lowerer, Value *store);
void lower_shared_load(Lowerer *lowerer, Value *load);
void lower_address(Lowerer *lowerer, Value *address);
void lower_async_copy(Lowerer *lowerer, Value *copy);
void lower_async_commit(Lowerer *lowerer, Value *commit);
void lower_async_wait(Lowerer *lowerer, Value *wait);
void lower_zero_tail(Lowerer *lowerer, Value *op);

/* ---- signs.c ---- */

void lower_move_signs(Lowerer *lowerer, Value *op);

/* ---- conversion.c ---- */

void lower_conversion(Lowerer *lowerer, Value *conversion);

/* ---- shuffle.c ---- */

/* What the second operand of a shuffle is: a lane, how far down one is, or the bits that differ. */
typedef enum Shuffle { SHUFFLE_INDEX, SHUFFLE_UP, SHUFFLE_XOR } Shuffle;

Value *emit_shuffle(Lowerer *lowerer, Shuffle mode, Value *value, Value *lane);

/* Values have 32 or 64 bits, and `guard` may be NULL. The loads' `count` is a power of two, and
 * their address is aligned to it. */
void emit_shared_store(Lowerer *lowerer, Value *address, int64_t offset, Value *value,
                       Value *guard);
void emit_shared_loads(Lowerer *lowerer, Value *address, int64_t offset, ScalarType type, int count,
                       Value **values);

/* Swaps values with the thread whose number is this one's XOR `threads`, through the buffer, in as
 * many rounds as it takes. No value is wider than the first. */
void trade_between_warps(Lowerer *lowerer, const Buffer *buffer, uint32_t threads, Value **values,
                         int count);
void lower_reshape(Lowerer *lowerer, Value *op);

/* ---- scan.c and sort.c ---- */

void lower_scan(Lowerer *lowerer, Value *op);
void lower_sort(Lowerer *lowerer, Value *op);

/* ---- atomic.c ---- */

/* The PTX of an atomic on one element, whose address is $0 and whose operand is $1. */
const char *atomic_text(Lowerer *lowerer, const Value *op);
const char *vector_atomic_text(Arena *arena, Words words);
void lower_atomic_fetch(Lowerer *lowerer, Value *op);

/* ---- data.c ---- */

void lower_lookup(Lowerer *lowerer, const Value *lookup, const Layout *layout, Tile *tile);
void lower_print(Lowerer *lowerer, Value *op);

/* ---- reduce.c ---- */

void lower_start(Lowerer *lowerer, Value *start);
void lower_fold(Lowerer *lowerer, Value *fold);
void lower_finish(Lowerer *lowerer, Value *finish);

/* ---- cluster.c ---- */

/* Readies their mbarriers. False unless the pass is spread over clusters. */
bool start_cluster_reductions(Lowerer *lowerer);
void lower_cluster_reduce(Lowerer *lowerer, Value *op);
void lower_cluster_barrier(Lowerer *lowerer, Value *op);

/* ---- mbarrier.c ---- */

/* Finds the entry's pipelines, and readies their mbarriers. False if it has none. */
bool start_pipelines(Lowerer *lowerer);
void start_cursors(Lowerer *lowerer);

/* Whether this thread is the one to issue TMA's loads. */
Value *is_issuer(Lowerer *lowerer);
Value *is_issuing_warp(Lowerer *lowerer); /* or is in that one's warp */

/* Waits for the phase of an mbarrier that has this parity. `guard` may be NULL. */
void wait_for_phase(Lowerer *lowerer, Value *barrier, int64_t offset, Value *parity, Value *guard);

/* Where another block of the cluster has this address of shared memory. */
Value *address_in_block(Lowerer *lowerer, Value *address, Value *rank);

/* A stage's *full* barrier is at the result plus `*offset`. */
Value *full_barrier(Lowerer *lowerer, const Pipeline *pipeline, Value *stage, int64_t *offset);
/* Waits until the next stage is empty, if the role `produces`, or else full. Gives its number. */
Value *wait_for_stage(Lowerer *lowerer, const Pipeline *pipeline, bool produces, Value *guard);
/* Arrives at a stage's *empty* barrier: this block's, or that of the block whose shared memory
 * starts at `remote`.
 */
void release_stage(Lowerer *lowerer, const Pipeline *pipeline, Value *remote, Value *stage,
                   Value *guard);
void lower_stage_wait(Lowerer *lowerer, Value *wait);
void lower_commit(Lowerer *lowerer, Value *commit);
void lower_release(Lowerer *lowerer, Value *release);
void lower_skip(Lowerer *lowerer, Value *skip);

/* ---- stealing.c ---- */

int count_tile_readers(const Lowerer *lowerer);
void lower_tile_request(Lowerer *lowerer, Value *request);
void lower_next_tile(Lowerer *lowerer, Value *next);

/* ---- tensor_memory.c ---- */

/* What a thread knows of an accumulator in tensor memory. */
typedef struct Accumulator {
    Value *stage;
    Value *has_sums; /* false until the first dot, which then ignores what is there */
} Accumulator;

Accumulator lowered_accumulator(Lowerer *lowerer, Value *value);
void define_accumulator(Lowerer *lowerer, const Value *value, Accumulator accumulator);

/* The blocks that one thread issues dots for. */
static inline int issuing_blocks(const Lowerer *lowerer) {
    return lowerer->unit->graph->issuer == ISSUER_OF_PAIR ? 2 : 1;
}

/* Allocate before the entry's first barrier, find the address after it in each role, and free last
 * of all. */
void allocate_tensor_memory(Lowerer *lowerer);
void find_tensor_memory(Lowerer *lowerer);
void free_tensor_memory(Lowerer *lowerer);

/* The address of a buffer's stage. `base` is tensor_base or warp_tensor_base, and `stage` may be
 * NULL if the buffer has only one. */
Value *tensor_address(Graph *graph, Value *base, const Buffer *buffer, Value *stage);

/* The stage of tensor memory that a move, or a view, is of. Scales outside a pipeline take their
 * two alternately. */
Value *tensor_stage(Lowerer *lowerer, const Value *op);
/* Between these, only the dot's issuer runs. */
Value *begin_issue(Lowerer *lowerer, const Value *dot);
void end_issue(Lowerer *lowerer, Value *branch);

/* Arrives at an mbarrier in some blocks of the cluster, once this thread's dots are done. */
void arrive_after_dots(Lowerer *lowerer, Value *barrier, int64_t offset, int blocks);
void lower_tensor_wait(Lowerer *lowerer, Value *wait);
void lower_tensor_load(Lowerer *lowerer, Value *load);
void lower_tensor_store(Lowerer *lowerer, Value *store);

/* ---- tma.c ---- */

void lower_tma_load(Lowerer *lowerer, Value *load);
void lower_tma_store(Lowerer *lowerer, Value *store);
void lower_tma_store_wait(Lowerer *lowerer, Value *wait);

/* ---- control.c ---- */

void lower_loop(Lowerer *lowerer, Value *loop);
void lower_filter(Lowerer *lowerer, Value *filter);
void lower_branch(Lowerer *lowerer, Value *branch);

/* ---- roles.c ---- */

/* Makes the variables that each role keeps for itself. */
void start_role(Lowerer *lowerer);

/* Opens a branch that only one thread takes, in each warp for which the condition holds. */
Value *open_election(Lowerer *lowerer, Value *is_warp);
void close_election(Lowerer *lowerer, Value *branch);
void lower_role(Lowerer *lowerer, Value *role);
void lower_warpgroup(Lowerer *lowerer, Value *warpgroup);
void lower_order(Lowerer *lowerer, Value *op);

/* A barrier among the threads that share tiles. */
void emit_barrier(Lowerer *lowerer);
void emit_warpgroup_barrier(Lowerer *lowerer);

/* Which of the warpgroups that share tiles this is. */
Value *warpgroup_number(Lowerer *lowerer);

/* ---- steering.c ---- */

void lower_sched_barrier(Lowerer *lowerer, Value *op);

/* Works out a tile's elements here, a few at a time. */
void make_now(Lowerer *lowerer, const Tile *tile);

/* A value's tile, as a store to shared memory is to take it. */
const Tile *detached_from_loop(Lowerer *lowerer, const Value *value, const Tile *tile);

/* Called after each op, of which it heeds those with a loop of dots. */
void renew_indices(Lowerer *lowerer, const Value *op);
Value *thread_for_indices(const Lowerer *lowerer);

/* Whether a loop with this many values in its body is to be kept from unrolling. */
bool should_keep_rolled(int values);

/* ---- lower.c ---- */

void lower_region(Lowerer *lowerer, const Region *region);

#endif
