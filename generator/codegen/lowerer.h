/* The state that the files of the lowering pass share. */
#ifndef PTXLOOM_GENERATOR_CODEGEN_LOWERER_H
#define PTXLOOM_GENERATOR_CODEGEN_LOWERER_H

#include "base/map.h"
#include "generator/tile/unit.h"

/* One thread's share of a tile. Bit i of an element's number stands for registers.items[i]. */
typedef struct Tile {
    Bits registers;
    Value **elements;
} Tile;

static inline uint32_t tile_size(const Tile *tile) {
    return 1U << tile->registers.count;
}

#define FIRST_OF_WARP "shfl.sync.idx.b32 #0, $0, 0, 31, -1;"

/* Where a role is in a ring: two variables. */
typedef struct Cursor {
    Value *slot, *phase;
} Cursor;

typedef struct Lowerer {
    Unit *unit;
    const AxisTable *axes;
    Graph *graph; /* the thread graph */
    ValueMap lowered;
    Map instructions;
    Value *thread;
    Value *first_of_warp; /* lane 0's number, which ptxas knows to be the same across the warp */
    const ValueMap *producer; /* while lowering the producer's role: the values that it needs */
    const Value *known_wide;  /* the `wide` of a load, where a branch has found it true */
    Cursor *cursors;          /* by ring */
    ValueList unread;         /* loads that wait for their first use, or else the next barrier */
    bool reads_late; /* some of those read a tensor, and so must precede the next store too */
} Lowerer;

/* ---- tile.c ---- */

void define_scalar(Lowerer *lowerer, const Value *value, Value *scalar);

Tile *new_tile(Lowerer *lowerer, const Value *value, const Layout *layout, AxisSet axes);

/* A value in a layout. A pinned one must have been defined, and agrees with the layout. */
const Tile *lower_value(Lowerer *lowerer, Value *value, const Layout *layout);
Value *lower_scalar(Lowerer *lowerer, Value *value);
void define_tile(Lowerer *lowerer, const Value *value, const Tile *tile);

/* The same, broadcast to another tile's registers. */
Value **lower_over(Lowerer *lowerer, Value *value, const Layout *layout, const Bits *registers);

/* A new tile with the axes of `shape`, holding `value` broadcast to those. */
Tile *lower_copy_of(Lowerer *lowerer, const Value *shape, Value *value, const Layout *layout);

/* The XOR of images[i] for each bit i that is set in a thread's number. */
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
    PLACE_BEFORE_BARRIER /* at its first use, but before the next barrier */
} Placement;

static inline void add_operand(Call *call, Value *operand) {
    call->operands[call->count++] = operand;
}

/* `results` may be NULL if it has none. */
void emit_call(Lowerer *lowerer, Call call, Placement placement, Value **results);
void emit_effect(Lowerer *lowerer, const char *text);
void emit_effect_on(Lowerer *lowerer, const char *text, Value *operand, int64_t offset,
                    Value *guard);
Value *emit_unary(Lowerer *lowerer, const char *text, ScalarType type, Value *operand);

/* A copy in a register of its own, made here. Instructions may then change it in place, as long as
 * it is read only by another such copy. */
Value *emit_copy(Lowerer *lowerer, Value *value);
void emit_assignment(Lowerer *lowerer, Value *variable, Value *value); /* of 32 bits */
void emit_barrier(Lowerer *lowerer);
void finish_loads(Lowerer *lowerer);

/* A loop that no thread enters, and above which ptxas lifts no work. It uses the `finished` values,
 * or ptxas might put those off until after it. */
void end_basic_block(Lowerer *lowerer, Value *const *finished, int count);

/* Works out a value here rather than at its first use; or a tile's, one by one. */
void make_here(Lowerer *lowerer, Value *value);
void make_now(Lowerer *lowerer, const Tile *tile);

/* How a run of elements travels: in `count` registers of a type. */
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

/* ---- global.c ---- */

/* The address of an element, less the constant that goes into the instruction. */
Value *global_address(Lowerer *lowerer, const Value *access, Value *offset, int64_t *immediate);

/* Whether a load would take too many registers to choose its own width at run time. */
bool is_too_large_to_join(const Lowerer *lowerer, const Value *load, const Layout *layout);
const Tile *lower_load(Lowerer *lowerer, Value *load, const Layout *layout);
void lower_store(Lowerer *lowerer, Value *store);

/* ---- shared.c ---- */

/* Where the block's shared memory starts. */
Value *shared_base(Lowerer *lowerer);
Value *add_padding(Graph *graph, const Swizzle *swizzle, Value *offset);

/* Writes the registers from `first` on that the step's buffer holds. */
void write_tile(Lowerer *lowerer, const Value *step, const Tile *tile, uint32_t first);
const Tile *tile_to_write(Lowerer *lowerer, const Value *step);

/* Lets wgmma and TMA see what ordinary stores have written to a buffer, after the next barrier. */
void publish_buffer(Lowerer *lowerer, const Buffer *buffer);
void lower_put(Lowerer *lowerer, Value *put);
void lower_copy(Lowerer *lowerer, Value *copy);
void lower_trim(Lowerer *lowerer, Value *trim);
void lower_fetch(Lowerer *lowerer, Value *fetch);
void lower_exchange(Lowerer *lowerer, Value *exchange);

/* ---- reduce.c ---- */

void lower_start(Lowerer *lowerer, Value *start);
void lower_fold(Lowerer *lowerer, Value *fold);
void lower_finish(Lowerer *lowerer, Value *finish);

/* ---- matrix.c ---- */

void lower_product(Lowerer *lowerer, Value *product);

/* ---- wmma.c ---- */

void lower_wmma_product(Lowerer *lowerer, Value *product);

/* The wmma product whose sums a loop carries as fragments, or NULL. */
const Value *product_kept_in_fragments(Lowerer *lowerer, const Control *loop);

/* Turn a product's tile of sums, made from `source`, into fragments and back. */
void into_fragments(Lowerer *lowerer, const Value *product, const Value *source, Tile *tile);
void out_of_fragments(Lowerer *lowerer, const Value *product, Tile *tile);

/* ---- warpgroup.c ---- */

void lower_warpgroup_product(Lowerer *lowerer, Value *product);
void lower_await(Lowerer *lowerer, Value *await);

/* Waits for every wgmma, after which the tile of its sums may be read. */
void finish_warpgroup_products(Lowerer *lowerer, Tile *sums);

/* ---- tma.c ---- */

void start_rings(Lowerer *lowerer);
void start_cursors(Lowerer *lowerer);
void lower_acquire(Lowerer *lowerer, Value *acquire);
void lower_fill(Lowerer *lowerer, Value *fill);
void lower_release(Lowerer *lowerer, Value *release);
void lower_send(Lowerer *lowerer, Value *send);

/* ---- lower.c ---- */

void lower_region(Lowerer *lowerer, const Region *region);

/* ---- roles.c ---- */

/* Lowers the entry twice over, for the producer and for the rest. */
void lower_roles(Lowerer *lowerer);

#endif
