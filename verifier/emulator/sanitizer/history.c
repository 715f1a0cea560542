/* The pages of global memory that a launch touches, and the screening pass over them.
 *
 * A summary stands for all the accesses of one usage to some bytes. It may make them look less
 * ordered than they are, which costs a replay, but never more. A page's summaries are as fine as
 * its narrowest access, and exist only for the usages that it has had. Host threads share the
 * pages, through a hash table that only grows. */
#include "verifier/emulator/sanitizer/history.h"

#include <sched.h>
#include <stdlib.h>

enum { COARSEST_SHIFT = 4, MOST_BUCKETS = 1 << 18, MOST_BYTES = 1 << 30 };

#define SEVERAL_CLUSTERS UINT32_MAX

typedef struct Summary {
    uint64_t agents; /* a bit for each, modulo 64; 0 if there has been no access */
    uint32_t cluster;
    unsigned time : TIME_BITS; /* the latest of their times */
    unsigned lane : 6;         /* or SEVERAL_LANES */
} Summary;

/* Zeroed memory, or NULL if the history has outgrown its budget or the host. */
static void *allocate(History *history, size_t bytes) {
    void *memory = atomic_fetch_add(&history->bytes, bytes) < MOST_BYTES ? calloc(1, bytes) : NULL;
    if (!memory)
        history->is_full = true;
    return memory;
}

void history_start(History *history, const Heap *heap) {
    *history = (History){.bucket_count = 64, .published.arena = &history->arena};
    size_t pages = 0;
    for (size_t i = 0; i < heap->count; i++)
        pages += heap->items[i]->bytes / PAGE_BYTES;
    while (history->bucket_count < pages && history->bucket_count < MOST_BUCKETS)
        history->bucket_count *= 2;
    history->buckets = allocate(history, history->bucket_count * sizeof *history->buckets);
    history->bucket_count = history->buckets ? history->bucket_count : 0;
}

bool history_needs_judging(const History *history) {
    return history->has_suspects && !history->is_full;
}

void history_rewind(History *history, HistoryPass pass) {
    history->pass = pass;
    for (size_t i = 0; i < history->bucket_count; i++) {
        for (Page *page = history->buckets[i]; page; page = page->next) {
            rewind_logs(page);
            if (page->saved)
                memcpy(page->place.data, page->saved, PAGE_BYTES);
            if (page->saved && page->place.shadow)
                memcpy(page->place.data + page->place.shadow, page->saved + PAGE_BYTES, PAGE_BYTES);
        }
    }
}

void history_release(History *history) {
    for (size_t i = 0; i < history->bucket_count; i++) {
        for (Page *page = history->buckets[i], *next; page; page = next) {
            next = page->next;
            for (int usage = 0; usage < USAGES; usage++)
                free(page->summaries[usage]);
            free(page->saved);
            free(page);
        }
    }
    free((void *)history->buckets);
    arena_release(&history->arena);
}

/* ---- Pages */

/* Neighbouring pages have neighbouring buckets, and each allocation starts somewhere else. */
static _Atomic(Page *) *bucket_of(const History *history, uint64_t number) {
    return &history->buckets[(number + ((number >> 12) * 0x9e3779b97f4a7c15U >> 40)) &
                             (history->bucket_count - 1)];
}

static Page *find_in_chain(Page *page, uint64_t number) {
    while (page && page->number != number)
        page = page->next;
    return page;
}

Page *history_page(const History *history, uint64_t address) {
    return find_in_chain(*bucket_of(history, address / PAGE_BYTES), address / PAGE_BYTES);
}

static Page *find_or_add_page(History *history, uint64_t number) {
    _Atomic(Page *) *bucket = bucket_of(history, number);
    Page *head = *bucket, *found = find_in_chain(head, number);
    Page *page = found ? NULL : allocate(history, sizeof *page);
    if (!page)
        return found;
    *page = (Page){head, number, ATOMIC_FLAG_INIT, .shift = COARSEST_SHIFT};
    while (!found && !atomic_compare_exchange_weak(bucket, &page->next, page))
        found = find_in_chain(page->next, number);
    if (!found)
        return page;
    free(page);
    return found;
}

static void save_page(History *history, Page *page, Place place) {
    place.data -= place.address % PAGE_BYTES;
    page->place = place;
    page->saved = allocate(history, place.shadow ? 2 * PAGE_BYTES : PAGE_BYTES);
    if (page->saved)
        memcpy(page->saved, place.data, PAGE_BYTES);
    if (page->saved && place.shadow)
        memcpy(page->saved + PAGE_BYTES, place.data + place.shadow, PAGE_BYTES);
}

static void refine_page(History *history, Page *page, int shift) {
    for (int usage = 0; usage < USAGES; usage++) {
        Summary *coarse = page->summaries[usage];
        Summary *fine = coarse ? allocate(history, sizeof(Summary) * (PAGE_BYTES >> shift)) : NULL;
        for (int i = 0; fine && i < PAGE_BYTES >> shift; i++)
            fine[i] = coarse[i >> (page->shift - shift)];
        page->summaries[usage] = fine;
        free(coarse);
    }
    page->shift = shift;
}

/* ---- Screening */

/* The accesses of one instruction, and the page that they hold locked. */
typedef struct Screening {
    const Warp *warp;
    History *history;
    Usage usage;
    Summary access;
    Page *page;
} Screening;

static uint64_t agent_bit(int agent) {
    return (uint64_t)1 << agent % 64;
}

ALWAYS_INLINE bool comes_before(const Summary *earlier, const Screening *screening) {
    const Warp *warp = screening->warp;
    if (earlier->cluster != screening->access.cluster)
        return false;
    if (earlier->agents == agent_bit(warp->agent) && earlier->lane == screening->access.lane)
        return true;
    for (uint64_t rest = earlier->agents; rest; rest &= rest - 1)
        for (int agent = __builtin_ctzll(rest); agent < warp->cluster->agent_count; agent += 64)
            if (agent && clock_at(&warp->clock, agent).seen < earlier->time)
                return false;
    return true;
}

ALWAYS_INLINE void add_access(Summary *summary, const Screening *screening) {
    Summary access = screening->access;
    if (summary->agents && summary->cluster != access.cluster) {
        summary->cluster = SEVERAL_CLUSTERS;
    } else if (!summary->agents || comes_before(summary, screening)) {
        *summary = access;
    } else {
        summary->lane = SEVERAL_LANES;
        summary->agents |= access.agents;
        summary->time = summary->time > access.time ? summary->time : access.time;
    }
}

ALWAYS_INLINE void screen_range(Screening *screening, unsigned start, unsigned end) {
    Page *page = screening->page;
    if ((start | end) & low_bits(page->shift))
        refine_page(screening->history, page, __builtin_ctz(start | end));
    Summary **own = &page->summaries[screening->usage];
    if (!*own)
        *own = allocate(screening->history, sizeof(Summary) * (PAGE_BYTES >> page->shift));
    start >>= page->shift;
    end >>= page->shift;
    for (Usage usage = 0; usage < USAGES; usage++) {
        const Summary *others = usage == screening->usage ? NULL : page->summaries[usage];
        for (unsigned i = start; others && i < end && !page->is_suspect; i++)
            if (others[i].agents && !comes_before(&others[i], screening))
                screening->history->has_suspects = page->is_suspect = true;
    }
    for (unsigned i = start; *own && i < end; i++)
        add_access(&(*own)[i], screening);
}

static void leave_page(Screening *screening) {
    if (screening->page)
        atomic_flag_clear_explicit(&screening->page->lock, memory_order_release);
}

static void enter_page(Screening *screening, Place place) {
    leave_page(screening);
    Page *page = screening->page = find_or_add_page(screening->history, place.address / PAGE_BYTES);
    while (page && atomic_flag_test_and_set_explicit(&page->lock, memory_order_acquire))
        sched_yield();
    if (page && screening->usage != USAGE_READ && !page->saved)
        save_page(screening->history, page, place);
}

/* The bytes lie in one page. */
ALWAYS_INLINE void screen(Screening *screening, Place place, unsigned bytes) {
    if (!screening->page || screening->page->number != place.address / PAGE_BYTES)
        enter_page(screening, place);
    unsigned start = (unsigned)(place.address % PAGE_BYTES);
    if (screening->page && screening->history->pass == PASS_SCREEN)
        screen_range(screening, start, start + bytes);
}

static Screening begin_screening(const Warp *warp, Usage usage, Stamp stamp, unsigned lane) {
    Summary access = {agent_bit(stamp.agent), (uint32_t)(warp->cluster->number % SEVERAL_CLUSTERS),
                      stamp.time & IN_FLIGHT, lane & 63};
    return (Screening){warp, warp->cluster->launch->history, usage, access, NULL};
}

void screen_global_lanes(const Warp *warp, Usage usage, const Places *places, int bytes) {
    Screening screening = begin_screening(warp, usage, stamp_of(warp), 0);
    FOR_LANES (lane, screening.history->is_full ? 0 : places->global) {
        screening.access.lane = lane % WARP_SIZE;
        screen(&screening, place_in(places, lane, PTX_GLOBAL), (unsigned)bytes);
    }
    leave_page(&screening);
}

void screen_global(const Warp *warp, Usage usage, Touch touch, Place place, int bytes) {
    Screening screening = begin_screening(warp, usage, touch.stamp, touch.lane);
    for (int part; bytes && !screening.history->is_full; bytes -= part) {
        int room = PAGE_BYTES - (int)(place.address % PAGE_BYTES);
        part = bytes < room ? bytes : room;
        screen(&screening, place, (unsigned)part);
        place = place_after(place, part);
    }
    leave_page(&screening);
}
