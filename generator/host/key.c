/* The key is a 128-bit hash of the table's numbers and of its PTX. Messages, comments and
 * line numbers are left out, so that editing a spec's prose or moving its lines keeps the key. It
 * tells versions of a kernel apart; it is no defence against someone who wants a collision. */
#include "generator/host/key.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct Hash {
    uint64_t high, low;
} Hash;

static const Hash start = {0x6c62272e07bb0142U, 0x62b821756295c58dU};

static uint64_t scramble(uint64_t word, uint64_t odd) {
    word *= odd;
    return word ^ word >> 29;
}

static void add_word(Hash *hash, uint64_t word) {
    uint64_t low = scramble(hash->low ^ word, 0x9e3779b97f4a7c15U);
    hash->low = low + hash->high;
    hash->high = scramble(hash->high ^ low, 0xbf58476d1ce4e5b9U);
}

static void add_numbers(Hash *hash, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_word(hash, numbers[i]);
}

/* Hosts are little-endian, as GPUs are. */
static void add_bytes(Hash *hash, const char *at, size_t length) {
    uint64_t word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        add_word(hash, word);
    }
    for (word = 1; length; length--)
        word = word << 8 | (unsigned char)*at++;
    add_word(hash, word);
}

#define ADD(hash, ...)                                 \
    add_numbers(hash, (const uint64_t[]){__VA_ARGS__}, \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void add_slots(Hash *hash, const uint16_t *slots, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        ADD(hash, slots[i]);
}

static bool starts_with(const char *at, const char *end, const char *word) {
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

static void add_ptx_line(Hash *hash, const char *at, const char *end) {
    while (at < end && is_blank(*at))
        at++;
    bool is_location = starts_with(at, end, ".loc") && !starts_with(at, end, ".local");
    if (is_location || starts_with(at, end, ".file"))
        return;
    const char *stop = memchr(at, '/', (size_t)(end - at));
    while (stop && !starts_with(stop, end, "//"))
        stop = memchr(stop + 1, '/', (size_t)(end - stop - 1));
    stop = stop ? stop : end;
    while (stop > at && is_blank(stop[-1]))
        stop--;
    if (at < stop)
        add_bytes(hash, at, (size_t)(stop - at));
}

static void add_ptx(Hash *hash, const ptxloom_image *image) {
    for (uint32_t i = 0; i < image->chunk_count; i++) {
        const char *at = image->chunks[i].bytes, *end = at + image->chunks[i].length;
        while (at < end) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            add_ptx_line(hash, at, newline ? newline : end);
            at = newline ? newline + 1 : end;
        }
    }
}

static void add_extras(Hash *hash, const uint32_t *at) {
    while (at && *at) {
        for (const uint32_t *end = ptxloom_next_extra(at); at < end; at++)
            ADD(hash, *at);
    }
}

static void add_plan(Hash *hash, const ptxloom_plan *plan) {
    ADD(hash, plan->capability, plan->last_capability, plan->ptx_version, plan->scratch_bytes,
        plan->shared_bytes, plan->begin, plan->when.end, plan->scratch_end, plan->guards_end,
        plan->grids_end, plan->end, plan->entry_count);
    for (uint32_t i = 0; i < plan->entry_count; i++) {
        const ptxloom_entry *entry = &plan->entries[i];
        ADD(hash, entry->threads, entry->dynamic_shared_bytes, entry->argument_count);
        add_slots(hash, entry->grid, 3);
        add_slots(hash, entry->arguments, entry->argument_count);
        add_extras(hash, entry->extras);
    }
    add_extras(hash, plan->extras);
    add_ptx(hash, &plan->images[0]);
}

static const char *digits(Arena *arena, Hash hash) {
    return string_format(arena, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}

const char *table_key(Arena *arena, const ptxloom_kernel *table) {
    Hash hash = start;
    ADD(&hash, table->version, table->param_count, table->constant_count, table->plan_count,
        table->checks_end);
    for (uint32_t i = 0; i < table->param_count; i++) {
        const ptxloom_param *param = &table->params[i];
        ADD(&hash, param->kind, param->type, param->dense, param->rank, (uint64_t)param->aliases,
            param->alignment, (uint64_t)param->element_bytes);
        add_slots(&hash, param->shape, 2U * param->rank);
        add_extras(&hash, param->extras);
    }
    add_numbers(&hash, table->constants, table->constant_count);
    for (uint32_t i = 0; i < table->plans[table->plan_count - 1].end; i++) {
        const ptxloom_step *step = &table->steps[i];
        ADD(&hash, step->operation, step->result, step->a, step->b, step->c);
    }
    for (uint32_t i = 0; i < table->plan_count; i++)
        add_plan(&hash, &table->plans[i]);
    return digits(arena, hash);
}

/* FNV-1a, whose prime is 2^88 + 0x13b. Headers from different releases must agree on it. */
const char *text_key(Arena *arena, const char *text) {
    Hash hash = start;
    for (; *text; text++) {
        uint64_t low = hash.low ^ (unsigned char)*text;
        uint64_t carry = ((low >> 32) * 0x13b + ((low & UINT32_MAX) * 0x13b >> 32)) >> 32;
        hash = (Hash){hash.high * 0x13b + carry + (low << 24), low * 0x13b};
    }
    return digits(arena, hash);
}
