#include "generator/perf/cover.h"

#include <stdlib.h>

/* Grows `box` over `sides`, if they differ along one dimension at most and meet there. So the
 * nested ranges of a causal mask stay one box, where they would make the sweep quadratic. */
static bool absorb(Side *box, const Side *sides, int rank) {
    int differing = -1;
    for (int i = 0; i < rank; i++) {
        if (box[i].first == sides[i].first && box[i].end == sides[i].end)
            continue;
        if (differing >= 0 || sides[i].first > box[i].end || box[i].first > sides[i].end)
            return false;
        differing = i;
    }
    if (differing >= 0) {
        Side *side = &box[differing], other = sides[differing];
        side->first = other.first < side->first ? other.first : side->first;
        side->end = other.end > side->end ? other.end : side->end;
    }
    return true;
}

void cover_add(Cover *cover, const Side *sides) {
    if (cover->list.count && absorb(VEC_LAST(cover->list), sides, cover->rank))
        return;
    size_t size = sizeof *sides * (size_t)(cover->rank ? cover->rank : 1);
    if (map_get_bytes(&cover->seen, sides, size))
        return;
    map_put_bytes(&cover->seen, sides, size, cover);
    VEC_PUSH(cover->seen.arena, &cover->list, arena_copy(cover->seen.arena, sides, size));
}

static int compare_firsts(const void *left, const void *right) {
    int64_t a = (*(const Side *const *)left)->first, b = (*(const Side *const *)right)->first;
    return (a > b) - (a < b);
}

/* Sweeps the first dimension. Between one edge and the next, the same boxes are open, and what they
 * cover in the other dimensions is found in the same way. `room` holds 2 * count for each of those.
 */
static double sweep(const Side **boxes, int count, int rank, const Side **room) {
    if (!rank)
        return count > 0;
    qsort(boxes, (size_t)count, sizeof *boxes, compare_firsts);
    const Side **open = room, **rest = room + count;
    double covered = 0;
    int64_t at = INT64_MIN;
    for (int next = 0, open_count = 0; next < count || open_count;) {
        at = open_count || boxes[next]->first < at ? at : boxes[next]->first;
        if (rank == 1) {
            covered += boxes[next]->end > at ? (double)(boxes[next]->end - at) : 0;
            at = boxes[next]->end > at ? boxes[next]->end : at;
            next++;
            continue;
        }
        while (next < count && boxes[next]->first == at)
            open[open_count++] = boxes[next++];
        int64_t edge = next < count ? boxes[next]->first : INT64_MAX;
        for (int i = 0; i < open_count; i++) {
            edge = open[i]->end < edge ? open[i]->end : edge;
            rest[i] = open[i] + 1;
        }
        covered += (double)(edge - at) * sweep(rest, open_count, rank - 1, rest + count);
        at = edge;
        for (int i = open_count - 1; i >= 0; i--)
            open[i] = open[i]->end == at ? open[--open_count] : open[i];
    }
    return covered;
}

double cover_elements(Cover *cover) {
    int count = cover->list.count;
    const Side **room = NEW_ARRAY(cover->seen.arena, const Side *, 2 * count * cover->rank);
    return count ? sweep((const Side **)cover->list.items, count, cover->rank, room) : 0;
}
