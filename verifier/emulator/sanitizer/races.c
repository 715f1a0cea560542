/* Races in shared memory.
 *
 * Each byte remembers its last write and its last few reads. An access races with a remembered one
 * if either writes, they come from different threads, and the warp's clock has not seen the earlier
 * one. That holds or fails whichever of the two the emulator happened to run first.
 *
 * One cell stands for 16 bytes while they share a past. An access to only some of them splits it
 * into a cell for each word, and one of those likewise into bytes. A write to the whole joins them
 * again. */
#include "verifier/emulator/sanitizer/sanitizer.h"

enum { LANE_BITS = 6, OP_SHIFT = TIME_BITS + AGENT_BITS + LANE_BITS };

static Record make_record(Stamp stamp, unsigned lane, ptrdiff_t op) {
    return stamp.time | (Record)stamp.agent << TIME_BITS |
           (Record)lane << (TIME_BITS + AGENT_BITS) | (Record)op << OP_SHIFT;
}

static uint32_t time_of(Record record) {
    return (uint32_t)(record & low_bits(TIME_BITS));
}

static int agent_of(Record record) {
    return (int)(record >> TIME_BITS & low_bits(AGENT_BITS));
}

static unsigned lane_of(Record record) {
    return (unsigned)(record >> (TIME_BITS + AGENT_BITS) & low_bits(LANE_BITS));
}

/* One access, while it is held against each cell that it covers. */
typedef struct Check {
    Warp *warp;
    const Op *op;
    Touch touch;
    Record record;
    int rank; /* of the block, and with `offset` the place of the cell in hand */
    uint32_t offset;
} Check;

ALWAYS_INLINE bool writes(const Check *check) {
    return check->touch.kind == TOUCH_WRITE || check->touch.kind == TOUCH_REWRITE;
}

static const Op *op_of(const Check *check, Record record) {
    return &check->warp->cluster->ops[record >> OP_SHIFT];
}

static const Warp *warp_of(const Cluster *cluster, Record record) {
    int index = agent_of(record) - 1;
    if (index >= cluster->block_count * cluster->warps_per_block)
        return NULL;
    const Block *block = &cluster->blocks[index / cluster->warps_per_block];
    return &block->warps[index % cluster->warps_per_block];
}

ALWAYS_INLINE bool comes_before(const Check *check, Record record) {
    const Warp *warp = check->warp;
    if (time_of(record) <= clock_at(&warp->clock, agent_of(record)).seen)
        return true;
    return agent_of(record) == warp->agent && lane_of(record) == check->touch.lane &&
           lane_of(record) < WARP_SIZE && time_of(record) != IN_FLIGHT;
}

static const char *describe_record(const Check *check, Record record) {
    Cluster *cluster = check->warp->cluster;
    const Warp *warp = warp_of(cluster, record);
    Text text = {.arena = &cluster->arena};
    if (warp && lane_of(record) < WARP_SIZE)
        text_printf(&text, "by %s ", describe_thread(warp, lane_of(record)));
    else if (warp)
        text_printf(&text, "by warp %d ", warp->index);
    if (warp && warp->block != check->warp->block)
        text_printf(&text, "of the block of rank %d ", warp->block->rank);
    text_printf(&text, "at %s", describe_op(cluster, op_of(check, record)));
    return text_string(&text);
}

static _Noreturn void report(const Check *check, const char *problem, Record earlier,
                             const char *earlier_kind, const char *lack) {
    fault(check->warp, check->op, check->touch.lane % WARP_SIZE, CUDA_ERROR_LAUNCH_FAILED,
          "%s: a %s at shared address 0x%x, with no %s since\n  the %s %s", problem,
          writes(check) ? "write" : "read", (unsigned)check->rank << RANK_SHIFT | check->offset,
          lack, earlier_kind, describe_record(check, earlier));
}

static _Noreturn void report_race(const Check *check, Record earlier, const char *kind) {
    if (time_of(earlier) == IN_FLIGHT || !warp_of(check->warp->cluster, earlier))
        report(check, "shared-memory race with an asynchronous operation", earlier, kind, "wait");
    report(check, "shared-memory race", earlier, kind, "barrier");
}

static bool both_atomic(const Check *check, Record record) {
    return check->op->flags & FLAGS_ATOMIC && op_of(check, record)->flags & FLAGS_ATOMIC;
}

/* Triton has TMA reuse the places of an mbarrier and of tensor memory's address, with no fence. */
static bool holds_no_data(const Op *op) {
    return ptx_is(op->instruction, "mbarrier") || ptx_is(op->instruction, "tcgen05");
}

/* cp.async writes through the generic proxy too, but Triton and CUTLASS both feed wgmma from it
 * with no fence, so none is asked for. */
ALWAYS_INLINE void check_proxy(const Check *check, Record write) {
    if (!warp_of(check->warp->cluster, write) || op_of(check, write)->is_copy)
        return;
    if (time_of(write) > clock_at(&check->warp->clock, agent_of(write)).fenced &&
        !(writes(check) && holds_no_data(op_of(check, write))))
        report(check, "missing proxy fence", write, "write", "fence.proxy.async");
}

ALWAYS_INLINE void check_write(const Check *check, Record write) {
    if (!comes_before(check, write)) {
        bool is_harmless = check->touch.kind == TOUCH_REWRITE &&
                           (time_of(write) == IN_FLIGHT) == (check->touch.stamp.time == IN_FLIGHT);
        if (!is_harmless && !both_atomic(check, write))
            report_race(check, write, "write");
    } else if (check->touch.is_async && write) {
        check_proxy(check, write);
    }
}

/* Lanes that have met in an .aligned instruction are done with their earlier reads. */
ALWAYS_INLINE bool read_is_over(const Check *check, Record read) {
    return comes_before(check, read) ||
           (agent_of(read) == check->warp->agent &&
            (lane_of(read) == WHOLE_WARP || check->touch.lane == WHOLE_WARP));
}

/* A read takes the place of one by the same agent, or of one that came before it. With none to
 * spare it displaces another, so that a race may be missed, but none is invented. */
ALWAYS_INLINE void remember_read(const Check *check, Cell *cell) {
    Record record = check->record;
    int place = READERS - 1;
    for (int i = READERS - 1; i >= 0; i--) {
        Record read = cell->reads[i];
        if (agent_of(read) == check->touch.stamp.agent) {
            if (lane_of(read) != check->touch.lane && !read_is_over(check, read))
                record = make_record(check->touch.stamp, SEVERAL_LANES,
                                     check->op - check->warp->cluster->ops);
            place = i;
            break;
        }
        place = comes_before(check, read) ? i : place;
    }
    cell->reads[place] = record;
}

ALWAYS_INLINE void touch_cell(const Check *check, Cell *cell) {
    check_write(check, cell->write);
    if (check->touch.kind == TOUCH_READ)
        remember_read(check, cell);
    if (!writes(check))
        return;
    for (int i = 0; i < READERS; i++)
        if (cell->reads[i] && !read_is_over(check, cell->reads[i]) &&
            !both_atomic(check, cell->reads[i]))
            report_race(check, cell->reads[i], "read");
    *cell = (Cell){.write = check->record};
}

ALWAYS_INLINE void split_cell(Block *block, int grain, uint32_t index) {
    block->grains[grain].is_split[index] = true;
    for (uint32_t part = 4 * index; part < 4 * index + 4; part++) {
        block->grains[grain + 1].cells[part] = block->grains[grain].cells[index];
        block->grains[grain + 1].is_split[part] = false;
    }
}

/* The offsets from `at` to `end` lie in one cell of this grain. */
static void touch_parts(Check *check, Block *block, int grain, uint32_t at, uint32_t end);

ALWAYS_INLINE void touch_range(Check *check, Block *block, int grain, uint32_t at, uint32_t end) {
    for (uint32_t next; at < end; at = next) {
        uint32_t index = at >> grain_shift(grain), bytes = 1U << grain_shift(grain);
        next = (index + 1) * bytes < end ? (index + 1) * bytes : end;
        check->offset = at;
        if (next - at < bytes || block->grains[grain].is_split[index])
            touch_parts(check, block, grain, at, next);
        else
            touch_cell(check, &block->grains[grain].cells[index]);
    }
}

static void touch_parts(Check *check, Block *block, int grain, uint32_t at, uint32_t end) {
    uint32_t index = at >> grain_shift(grain);
    if (!block->grains[grain].is_split[index])
        split_cell(block, grain, index);
    touch_range(check, block, grain + 1, at, end);
    if (writes(check) && end - at == 1U << grain_shift(grain)) {
        block->grains[grain].cells[index] = (Cell){.write = check->record};
        block->grains[grain].is_split[index] = false;
    }
}

ALWAYS_INLINE void touch_at(Check *check, uint64_t address, int bytes) {
    Warp *warp = check->warp;
    Block *block = &warp->cluster->blocks[address >> RANK_SHIFT];
    /* A copy to another block is waited for through its mbarrier, whichever thread issued it. */
    if (block != warp->block && !check->op->is_copy)
        order_oblige(warp->cluster, block, check->touch.stamp, check->op);
    uint32_t at = (uint32_t)address & SHARED_OFFSET_MASK;
    check->rank = block->rank;
    /* Nearly every access is to exactly one cell. */
    int grain = bytes == 4 && block->grains[0].is_split[at >> grain_shift(0)];
    if (bytes == 1 << grain_shift(grain) && !(at & (uint32_t)(bytes - 1)) &&
        !block->grains[grain].is_split[at >> grain_shift(grain)]) {
        check->offset = at;
        touch_cell(check, &block->grains[grain].cells[at >> grain_shift(grain)]);
    } else {
        touch_range(check, block, 0, at, at + (uint32_t)bytes);
    }
}

ALWAYS_INLINE Check begin_check(Warp *warp, const Op *op, Touch touch) {
    return (Check){warp, op, touch, make_record(touch.stamp, touch.lane, op - warp->cluster->ops),
                   0,    0};
}

void touch_shared(Warp *warp, const Op *op, Touch touch, uint64_t address, int bytes) {
    Check check = begin_check(warp, op, touch);
    touch_at(&check, address, bytes);
}

void touch_shared_rows(Warp *warp, const Op *op, Touch touch, const uint32_t *addresses,
                       int count) {
    Check check = begin_check(warp, op, touch);
    for (int i = 0; i < count; i++)
        touch_at(&check, addresses[i], 16);
}

/* Of the lanes that read one address, any two tell all that the rest would. */
void touch_shared_loads(Warp *warp, const Op *op, const Places *places) {
    enum { TWICE = 1 << 30, NONE = TWICE - 1 };
    uint32_t seen[64];
    for (int i = 0; i < COUNT_OF(seen); i++)
        seen[i] = NONE;
    LaneMask telling = 0;
    FOR_LANES (lane, places->shared) {
        uint32_t address = (uint32_t)places->address[lane],
                 *entry = &seen[address * 0x9e3779b1U >> 26];
        telling |= (LaneMask)(*entry != (address | TWICE)) << lane;
        *entry = address | (uint32_t)((*entry & NONE) == address) * TWICE;
    }
    FOR_LANES (lane, telling) {
        Check check = begin_check(warp, op, (Touch){TOUCH_READ, stamp_of(warp), lane, false});
        touch_at(&check, places->address[lane], op->bytes);
    }
}

static void land_range(Block *block, int grain, Stamp stamp, uint32_t at, uint32_t end) {
    for (uint32_t next; at < end; at = next) {
        uint32_t index = at >> grain_shift(grain), bytes = 1U << grain_shift(grain);
        next = (index + 1) * bytes < end ? (index + 1) * bytes : end;
        Record *write = &block->grains[grain].cells[index].write;
        if (next - at < bytes && !block->grains[grain].is_split[index])
            split_cell(block, grain, index);
        if (block->grains[grain].is_split[index])
            land_range(block, grain + 1, stamp, at, next);
        else if (time_of(*write) == IN_FLIGHT)
            *write = make_record(stamp, lane_of(*write), (ptrdiff_t)(*write >> OP_SHIFT));
    }
}

void land_shared(Warp *warp, Stamp stamp, uint64_t address, int bytes) {
    uint32_t at = (uint32_t)address & SHARED_OFFSET_MASK;
    land_range(warp->block, 0, stamp, at, at + (uint32_t)bytes);
}

void sanitizer_start_block(const Cluster *cluster, Block *block) {
    size_t start = cluster->shared_start, bytes = cluster->shared_shadow - start;
    memset(block->shared + cluster->shared_shadow + start, 0, bytes);
    memset(block->grains[0].cells + (start >> grain_shift(0)), 0,
           (bytes >> grain_shift(0)) * sizeof(Cell));
    memset(block->grains[0].is_split + (start >> grain_shift(0)), 0, bytes >> grain_shift(0));
}
