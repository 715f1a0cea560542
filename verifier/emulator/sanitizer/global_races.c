/* The log of writes to suspect pages of global memory, and the judgement of loads against it.
 *
 * Inside a cluster, vector clocks say what is ordered. Between clusters, an access comes before
 * another if its cluster has released it to the grid, and the other's thread has since learnt of
 * the grid's progress through an atomic or volatile load. Which flag that load read is not asked,
 * so a race may be missed in a kernel that synchronises its blocks, but none is invented. */
#include "verifier/emulator/sanitizer/history.h"

#include <inttypes.h>
#include <stdio.h>

/* An access is held against this many writes to its bytes on each side of it. */
enum { REACH = 4096 };

/* An access, with all that decides what it comes before and after. */
typedef struct Event {
    Accessor accessor;
    uint64_t cluster;
    Stamp stamp;
    int issuer; /* the warp's agent, which is not the stamp's for TMA */
    const Clock *clock;
    uint32_t bytes; /* a bit for each of the log's */
    Usage usage;
    uint8_t values[LOG_BYTES]; /* unknown for an update */
} Event;

typedef struct Log {
    VEC(Event) writes;
    int past; /* how many of them this pass has made */
} Log;

void rewind_logs(Page *page) {
    for (int i = 0; page->logs && i < PAGE_BYTES / LOG_BYTES; i++)
        page->logs[i].past = 0;
}

/* ---- Order */

static void join_into_history(History *history, Clock *into, const Clock *from) {
    for (int agent = 0; agent < from->count; agent++) {
        if (agent == into->count)
            VEC_PUSH(&history->arena, into, from->items[agent]);
        else if (into->items[agent].seen < from->items[agent].seen)
            into->items[agent] = from->items[agent];
    }
}

void order_publish(const Cluster *cluster) {
    History *history = cluster->launch->history;
    if (history->pass != PASS_LOG)
        return;
    Clock *published = map_get_bytes(&history->published, &cluster->number, sizeof cluster->number);
    if (!published) {
        published = NEW(&history->arena, Clock);
        map_put_bytes(&history->published, &cluster->number, sizeof cluster->number, published);
    }
    join_into_history(history, published, &cluster->fences);
}

/* Of two events, in the order in which they ran. */
static bool is_ordered(const History *history, const Event *first, const Event *second) {
    bool has_observed = clock_at(second->clock, GRID_AGENT).seen;
    /* The last block to arrive at a counter may reset it. */
    if (has_observed && first->usage == USAGE_UPDATE && second->usage == USAGE_STORE)
        return true;
    if (first->cluster == second->cluster)
        return first->stamp.time <= clock_at(second->clock, first->stamp.agent).seen ||
               (first->stamp.agent == second->issuer &&
                first->accessor.thread == second->accessor.thread);
    const Clock *published =
        has_observed ? map_get_bytes(&history->published, &first->cluster, sizeof first->cluster)
                     : NULL;
    return published && first->stamp.time <= clock_at(published, first->stamp.agent).seen;
}

static Event event_of(const Warp *warp, const Op *op, Touch touch, uint64_t address, int bytes) {
    const uint32_t *block = warp->block->id;
    return (Event){
        {op, {block[0], block[1], block[2]}, (uint32_t)warp->index * WARP_SIZE + touch.lane},
        warp->cluster->number,
        touch.stamp,
        warp->agent,
        &warp->clock,
        .bytes = (uint32_t)low_bits(bytes) << address % LOG_BYTES};
}

/* ---- Reports */

static bool is_between_blocks(const Race *race) {
    return memcmp(race->access.block, race->write.block, sizeof race->write.block) != 0;
}

static const char *name_access(const Op *op) {
    if (ptx_is(op->instruction, "atom") || ptx_is(op->instruction, "red") ||
        ptx_has_modifier(op->instruction, "reduce"))
        return "atomic update";
    return ptx_is(op->instruction, "st") || ptx_has_modifier(op->instruction, "bulk_group")
               ? "write"
               : "read";
}

static const char *race_words(Arena *arena, const Launch *launch, const Race *race) {
    const Accessor *write = &race->write;
    return string_format(
        arena,
        "global-memory race %s: nothing orders this %s of address 0x%" PRIx64 " and\n"
        "  the %s by %s of block (%u, %u, %u) at %s",
        is_between_blocks(race) ? "between blocks" : "within a block", name_access(race->access.op),
        race->address, name_access(write->op), thread_words(arena, launch, write->thread),
        write->block[0], write->block[1], write->block[2], op_words(arena, write->op));
}

void describe_race(const Launch *launch, const Race *race, Report *report) {
    Arena *arena = &launch->history->arena;
    report->code = CUDA_ERROR_LAUNCH_FAILED;
    write_report(report, race_words(arena, launch, race), launch, race->access.block,
                 thread_words(arena, launch, race->access.thread),
                 op_words(arena, race->access.op));
}

/* ---- Writes */

static Log *log_at(History *history, Page *page, uint64_t address) {
    if (!page->logs)
        page->logs = NEW_ARRAY(&history->arena, Log, PAGE_BYTES / LOG_BYTES);
    return &page->logs[address % PAGE_BYTES / LOG_BYTES];
}

static const Clock *keep_clock(History *history, const Clock *clock) {
    const Clock *kept = history->clock;
    if (!kept || kept->count != clock->count ||
        (clock->count &&
         memcmp(kept->items, clock->items, sizeof(Tick) * (size_t)clock->count) != 0)) {
        Clock *copy = NEW(&history->arena, Clock);
        join_into_history(history, copy, clock);
        history->clock = copy;
    }
    return history->clock;
}

static bool is_plain_store(const Event *write) {
    return write->usage == USAGE_STORE && !(write->accessor.op->flags & FLAGS_ATOMIC);
}

/* An atomic update always uses what it reads, so a plain store that races with it is an error. */
static void check_write(Warp *warp, const Log *log, const Event *write, uint64_t address) {
    const Launch *launch = warp->cluster->launch;
    for (int i = log->past - 1; i >= 0 && i >= log->past - REACH; i--) {
        const Event *earlier = &log->writes.items[i];
        bool are_mixed = (earlier->usage == USAGE_UPDATE && is_plain_store(write)) ||
                         (write->usage == USAGE_UPDATE && is_plain_store(earlier));
        if (are_mixed && earlier->bytes & write->bytes &&
            !is_ordered(launch->history, earlier, write))
            fault(warp, write->accessor.op, write->accessor.thread % WARP_SIZE,
                  CUDA_ERROR_LAUNCH_FAILED, "%s",
                  race_words(&warp->cluster->arena, launch,
                             &(Race){write->accessor, earlier->accessor, address}));
    }
}

void log_global_write(Warp *warp, const Op *op, Touch touch, uint64_t address, int bytes,
                      const uint8_t *values) {
    History *history = warp->cluster->launch->history;
    Page *page = history_page(history, address);
    if (!page || !page->is_suspect)
        return;
    Log *log = log_at(history, page, address);
    if (history->pass == PASS_LOG) {
        Event write = event_of(warp, op, touch, address, bytes);
        write.usage = values ? USAGE_STORE : USAGE_UPDATE;
        write.clock = keep_clock(history, write.clock);
        if (values)
            memcpy(write.values + address % LOG_BYTES, values, (size_t)bytes);
        check_write(warp, log, &write, address);
        VEC_PUSH(&history->arena, &log->writes, write);
    }
    log->past += log->past < log->writes.count;
}

/* ---- Loads */

static bool are_on_one_line(const Op *a, const Op *b) {
    const PtxInstruction *x = a->instruction, *y = b->instruction;
    return x == y ||
           (x->source_line && x->source_line == y->source_line && x->source_file == y->source_file);
}

/* Whether this pass poisons such a race. The one that is kept of each kind is the first in the
 * latest block to have any, as a launch ends in the block that fails. */
static bool note_race(History *history, Race race) {
    int index = 0;
    FOR_EACH (Race, known, history->races) {
        if (are_on_one_line(known->access.op, race.access.op) &&
            are_on_one_line(known->write.op, race.write.op) &&
            is_between_blocks(known) == is_between_blocks(&race))
            break;
        index++;
    }
    if (index == history->races.count)
        VEC_PUSH(&history->arena, &history->races, race);
    Race *known = &history->races.items[index];
    if (index < history->poisoned_races &&
        memcmp(known->access.block, race.access.block, sizeof race.access.block) != 0)
        *known = race;
    return index < history->poisoned_races;
}

static uint32_t differing_bytes(const uint8_t *a, const uint8_t *b) {
    uint32_t bytes = 0;
    for (int i = 0; i < LOG_BYTES; i++)
        bytes |= (uint32_t)(a[i] != b[i]) << i;
    return bytes;
}

static uint32_t bytes_changed_by(const Event *write, const Event *load) {
    return write->usage == USAGE_UPDATE
               ? write->bytes
               : write->bytes & differing_bytes(write->values, load->values);
}

/* The bytes that the load would have found different, had only the writes that are ordered before
 * it been made. */
static uint32_t bytes_owed_to_races(const History *history, const Page *page, const Log *log,
                                    const Event *load) {
    uint32_t open = load->bytes, owed = 0;
    for (int i = log->past - 1; i >= 0 && open; i--) {
        const Event *write = &log->writes.items[i];
        if (i < log->past - REACH)
            return owed;
        if (write->bytes & open && is_ordered(history, write, load)) {
            owed |= bytes_changed_by(write, load) & open;
            open &= ~write->bytes;
        }
    }
    const uint8_t *saved = page->saved + (log - page->logs) * LOG_BYTES;
    uint32_t changed = differing_bytes(saved, load->values);
    for (int i = 0; page->place.shadow && i < LOG_BYTES; i++)
        changed |= (uint32_t)(saved[PAGE_BYTES + i] != 0xff) << i;
    return owed | (changed & open);
}

/* A loop of compare-and-swaps may start from a plain load, whose guess it checks. */
static bool is_compare_and_swap(const Event *write) {
    return write->usage == USAGE_UPDATE && ptx_has_modifier(write->accessor.op->instruction, "cas");
}

uint32_t racing_bytes(const Warp *warp, const Op *op, Touch touch, Place place, int bytes) {
    History *history = warp->cluster->launch->history;
    Page *page = history->pass == PASS_JUDGE ? history_page(history, place.address) : NULL;
    if (!page || !page->logs || !page->saved)
        return 0;
    const Log *log = log_at(history, page, place.address);
    Event load = event_of(warp, op, touch, place.address, bytes);
    memcpy(load.values + place.address % LOG_BYTES, place.data, (size_t)bytes);
    uint32_t owed = bytes_owed_to_races(history, page, log, &load), racing = 0;
    for (int i = log->past > REACH ? log->past - REACH : 0;
         i < log->writes.count && i < log->past + REACH; i++) {
        const Event *write = &log->writes.items[i];
        bool is_past = i < log->past;
        uint32_t doubtful = write->bytes & load.bytes & ~racing;
        doubtful &= doubtful ? bytes_changed_by(write, &load) | (is_past ? owed : 0) : 0;
        if (doubtful && !is_compare_and_swap(write) &&
            !is_ordered(history, is_past ? write : &load, is_past ? &load : write) &&
            note_race(history, (Race){load.accessor, write->accessor, place.address}))
            racing |= doubtful;
    }
    return racing >> place.address % LOG_BYTES;
}

void poison_racing_bytes(const Warp *warp, const Op *op, Touch touch, Place from, Place to,
                         int bytes) {
    FOR_LANES (byte, racing_bytes(warp, op, touch, from, bytes))
        to.data[to.shadow + byte] = 0;
}

/* The source has changed while the copy was in flight, so a write races with it even if a barrier
 * puts that write after the copy's issue and before its wait. */
static void check_overwritten_source(Warp *warp, const PendingCopy *copy, Touch touch, Place from,
                                     Place to) {
    History *history = warp->cluster->launch->history;
    Page *page = history->is_full ? NULL : history_page(history, from.address);
    if (page && history->pass == PASS_SCREEN)
        history->has_suspects = page->is_suspect = true;
    if (!page || history->pass != PASS_JUDGE)
        return;
    const Log *log = log_at(history, page, from.address);
    Event load = event_of(warp, copy->op, touch, from.address, copy->source_bytes);
    int latest = log->past - 1;
    while (latest >= 0 && !(log->writes.items[latest].bytes & load.bytes))
        latest--;
    if (latest < 0 || !note_race(history, (Race){load.accessor, log->writes.items[latest].accessor,
                                                 from.address}))
        return;
    for (int i = 0; i < copy->source_bytes; i++)
        if (from.data[i] != to.data[i])
            to.data[to.shadow + i] = 0;
}

void check_copied_source(Warp *warp, const PendingCopy *copy, Stamp stamp) {
    Touch touch = {TOUCH_READ, stamp, (unsigned)copy->lane, false};
    Place from = {copy->source_data, 0, copy->source, PTX_GLOBAL};
    Place to = {warp->block->shared + (copy->address & SHARED_OFFSET_MASK),
                (ptrdiff_t)warp->cluster->shared_shadow, copy->address, PTX_SHARED};
    screen_global(warp, USAGE_READ, touch, from, copy->source_bytes);
    if (replaying(warp))
        poison_racing_bytes(warp, copy->op, touch, from, to, copy->source_bytes);
    if (memcmp(from.data, to.data, (size_t)copy->source_bytes) != 0)
        check_overwritten_source(warp, copy, touch, from, to);
}
