/* Races in global memory, between the threads of a block and between blocks.
 *
 * A load that races with a write is no error by itself, since a kernel may load anything legal
 * along a ragged edge and throw it away. It is one if the value is used. That can be followed only
 * from the load onward, and the write may come later, so a launch runs up to three times:
 *
 *     PASS_SCREEN  history.c keeps a summary of who has read, stored and updated each piece of
 *                  memory, and marks the pages on which two accesses might not be ordered. If there
 *                  are none, as in nearly every launch, that is all.
 *     PASS_LOG     Memory is put back, and global_races.c logs every write to those pages.
 *     PASS_JUDGE   Memory is put back again, and each load is held against the whole log, past and
 *                  future. The bytes that could have had another value count as uninitialised.
 *
 * Stores that race only with each other are legal: one of them wins. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_SANITIZER_HISTORY_H
#define PTXLOOM_VERIFIER_EMULATOR_SANITIZER_HISTORY_H

#include "base/map.h"
#include "verifier/emulator/sanitizer/sanitizer.h"

#include <stdatomic.h>

enum { PAGE_BYTES = 256, LOG_BYTES = 16 }; /* allocations are aligned and padded to whole pages */

typedef enum HistoryPass { PASS_SCREEN, PASS_LOG, PASS_JUDGE } HistoryPass;

/* One access, as a report names it. */
typedef struct Accessor {
    const Op *op;
    uint32_t block[3], thread;
} Accessor;

typedef struct Race {
    Accessor access, write; /* the access is a load, or else another write */
    uint64_t address;
} Race;

typedef struct Page {
    struct Page *next;
    uint64_t number;
    atomic_flag lock;
    atomic_bool is_suspect;
    int shift;                         /* a summary stands for 1 << shift bytes */
    struct Summary *summaries[USAGES]; /* each NULL until it is needed */
    uint8_t *saved; /* its bytes and then their shadows, from before the launch first wrote here */
    Place place;    /* where those go back */
    struct Log *logs; /* one for each LOG_BYTES */
} Page;

typedef struct History {
    HistoryPass pass;
    _Atomic(Page *) *buckets;
    size_t bucket_count;
    atomic_size_t bytes;
    atomic_bool has_suspects, is_full;

    /* The rest is for the passes that have one host thread. */
    Arena arena;
    Map published;      /* by a cluster's number, a Clock of what it has released to the grid */
    const Clock *clock; /* the latest that a write has logged */
    VEC(Race) races;    /* one for each pair of source lines, in the order of their discovery */
    int poisoned_races; /* how many of those make a load's bytes uninitialised */
} History;

/* ---- history.c */

void history_start(History *history, const Heap *heap);
bool history_needs_judging(const History *history);

/* Puts memory back as it was before the launch, for another pass. */
void history_rewind(History *history, HistoryPass pass);
void history_release(History *history);

/* NULL if the launch has not touched it. */
Page *history_page(const History *history, uint64_t address);

/* ---- global_races.c */

void rewind_logs(Page *page);
void describe_race(const Launch *launch, const Race *race, Report *report);

#endif
