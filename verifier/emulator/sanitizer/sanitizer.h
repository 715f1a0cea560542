/* What watches a running kernel: poison.c follows uninitialised bits, order.c keeps track of what
 * happens before what, races.c and global_races.c hold each access to memory against that,
 * and costs.c counts.
 *
 * Except for the observe_ functions, call these only when the sanitizer is on. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_SANITIZER_SANITIZER_H
#define PTXLOOM_VERIFIER_EMULATOR_SANITIZER_SANITIZER_H

#include "verifier/emulator/machine/access.h"

ALWAYS_INLINE bool sanitizing(const Warp *warp) {
    return warp->tainted != NULL;
}

/* ---- poison.c */

void sanitizer_start_warp(Warp *warp);

/* Runs an op, whose mask may be empty, and follows what it does with uninitialised bits. */
void run_sanitized(Warp *warp, const Op *op, LaneMask mask);

ALWAYS_INLINE LaneMask tainted_lanes(const Warp *warp, const Operand *operand) {
    return warp->tainted[operand->low] | warp->tainted[operand->high];
}

/* A set bit is an uninitialised one. `origin` is the op that loaded it, or -1. */
uint64_t poison_of(const Warp *warp, const Operand *operand, unsigned lane);
void set_poison(Warp *warp, const Operand *operand, unsigned lane, uint64_t poison, int origin);
int poison_origin(const Warp *warp, const Operand *operands, int count, LaneMask mask);
void clear_poison(Warp *warp, const Op *op, LaneMask mask);

/* Faults if an operand is uninitialised in any of these lanes, where it reaches `what`. */
void require_initialised(const Warp *warp, const Op *op, const Operand *operand, LaneMask mask,
                         const char *what);

/* ---- order.c */

enum { AGENT_BITS = 12, TIME_BITS = 26, IN_FLIGHT = (1 << TIME_BITS) - 1 };

/* Not a real agent: a clock has seen it once its thread may know how far other blocks have got. */
enum { GRID_AGENT = 0 };

/* Work on a block's shared memory that must be known to be over before the block exits. */
typedef struct Obligation {
    Stamp stamp;
    const Op *op;
} Obligation;

ALWAYS_INLINE Tick clock_at(const Clock *clock, int agent) {
    return agent < clock->count ? clock->items[agent] : (Tick){0, 0};
}

ALWAYS_INLINE Stamp stamp_of(const Warp *warp) {
    return (Stamp){warp->agent, warp->now};
}

/* Gives `*agent` a number if it has none yet, and returns it. */
int order_agent(const Warp *warp, const Op *op, int *agent);

void clock_join(Cluster *cluster, Clock *into, const Clock *from);
void clock_advance(Cluster *cluster, Clock *clock, Stamp stamp);

/* What the warp has done or seen so far comes before all that follows an acquire of `into`. */
void order_release(Warp *warp, Clock *into);
void order_acquire(Warp *warp, const Clock *from);

/* Through a fence or an atomic, as far as the op's scope reaches. */
void order_release_in_scope(Warp *warp, const Op *op);

/* The warp has read global memory with an atomic or a volatile load. */
void order_observe_grid(Warp *warp);
void order_sync_lanes(Warp *warp);
void order_fence_proxy(Warp *warp);

/* Whoever comes to see `agent` at a time knows of the warp's work up to then, and of no later. */
void order_fence_as(Warp *warp, int agent);
void order_oblige(Cluster *cluster, Block *block, Stamp stamp, const Op *op);
void order_exit(Warp *warp, const Op *op);

/* ---- races.c */

enum { READERS = 3, SEVERAL_LANES = WARP_SIZE, WHOLE_WARP };

/* One access, packed: its stamp, its lane and its op. 0 is none. */
typedef uint64_t Record;

/* The latest accesses to some bytes. */
typedef struct Cell {
    Record write, reads[READERS];
} Cell;

/* A cell of grain 0 stands for 16 bytes, and one of each finer grain for a quarter as many. */
enum { GRAINS = 3 };

typedef struct Grain {
    Cell *cells;
    bool *is_split; /* so the next grain's cells stand in for it */
} Grain;

ALWAYS_INLINE int grain_shift(int grain) {
    return 2 * (GRAINS - 1 - grain);
}

typedef enum TouchKind {
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_REWRITE, /* of the bytes that are there already, which several threads may do at once */
    TOUCH_PEEK     /* a read that leaves no record */
} TouchKind;

typedef struct Touch {
    TouchKind kind;
    Stamp stamp;
    unsigned lane; /* or WHOLE_WARP */
    bool is_async; /* through the async proxy: TMA or wgmma */
} Touch;

void sanitizer_start_block(const Cluster *cluster, Block *block);
void touch_shared(Warp *warp, const Op *op, Touch touch, uint64_t address, int bytes);

/* The same, for 16 bytes at each address. */
void touch_shared_rows(Warp *warp, const Op *op, Touch touch, const uint32_t *addresses, int count);

/* The same, for the lanes of a load that are in shared memory. */
void touch_shared_loads(Warp *warp, const Op *op, const Places *places);

/* Marks bytes that were in flight as written at `stamp`. */
void land_shared(Warp *warp, Stamp stamp, uint64_t address, int bytes);

/* ---- history.c and global_races.c: see history.h */

typedef enum Usage { USAGE_READ, USAGE_STORE, USAGE_UPDATE, USAGES } Usage;

/* Every access to global memory but an atomic load calls one of these, before it is made. */
void screen_global(const Warp *warp, Usage usage, Touch touch, Place place, int bytes);
void screen_global_lanes(const Warp *warp, Usage usage, const Places *places, int bytes);

/* A replay then calls one of these too, for each aligned piece of at most 16 bytes. */
ALWAYS_INLINE bool replaying(const Warp *warp) {
    return warp->cluster->launch->is_replay;
}

/* `values` is NULL for an atomic update. */
void log_global_write(Warp *warp, const Op *op, Touch touch, uint64_t address, int bytes,
                      const uint8_t *values);

/* A bit for each byte that a load must take as uninitialised; or that, done to a copy of them. */
uint32_t racing_bytes(const Warp *warp, const Op *op, Touch touch, Place place, int bytes);
void poison_racing_bytes(const Warp *warp, const Op *op, Touch touch, Place from, Place to,
                         int bytes);

/* A cp.async has been waited for, and may have read its source at any time until `stamp`. */
void check_copied_source(Warp *warp, const PendingCopy *copy, Stamp stamp);

/* Releases to the whole grid what has been released to the cluster's `fences`. */
void order_publish(const Cluster *cluster);

/* ---- accumulators.c */

typedef struct WgmmaUse {
    uint32_t read_until, written_until; /* the groups that must be waited for */
    uint32_t computed;                  /* 1 + the count of fences when other code made its value */
    uint32_t read;                      /* and when other code last read it */
} WgmmaUse;

void check_wgmma_registers(Warp *warp, const Op *op);
void claim_wgmma_registers(Warp *warp, const Op *op, const Operand *a, int a_count);

/* ---- costs.c: these do nothing unless there is a profile */

void observe_lanes(Warp *warp, const Op *op, const Places *places, int bytes);
void observe_global_run(Warp *warp, const Op *op, uint64_t address, int bytes);

#endif
