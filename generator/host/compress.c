/* PTX is unrolled, so most of its lines differ from an earlier one only in their numbers, and by
 * little. Each line becomes a pattern's index and those differences:
 *
 *     fma.rn.f32 %f50, %f7, %f9, %f41;       pattern 0: fma.rn.f32 %f#, %f#, %f#, %f#;
 *     fma.rn.f32 %f51, %f7, %f10, %f42;      0: +50 +7 +9 +41       0: +1 0 +1 +1
 *
 * A kernel's plans have most patterns in common, so their images begin with the same chunks.
 * Unlike a general compressor's, the result is printable, so the C file shrinks as much as its
 * object does; and the patterns still show which instructions a kernel uses. */
#include "generator/host/compress.h"

#include "base/map.h"
#include "base/text.h"
#include "generator/host/table.h"

#include <string.h>

enum { MOST_DIGITS = 9 };

typedef struct Pattern {
    uint32_t index;
    uint32_t plan;     /* that last used it */
    uint32_t *numbers; /* as they were at its last use */
} Pattern;

typedef struct Compressor {
    Arena *arena;
    Map known;
    Text patterns, codes;
    uint32_t plan, pattern_count, number_count;
    Text line;            /* the pattern of the latest */
    VEC(int64_t) numbers; /* for each `#` of that; -1 for a `#` of the PTX's own */
} Compressor;

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static void append_code(Text *text, uint32_t code) {
    char *out = text_room(text, 8);
    for (; code >= 64; code >>= 5)
        *out++ = (char)(' ' + (code & 31));
    *out++ = (char)('@' + code);
    text_end_at(text, out);
}

/* The digits of an opcode, which come after a dot and before any blank, stay in the pattern. So do
 * those of a directive that is not indented, so that targets and entries can be searched for. */
static const char *split_line(Compressor *compressor, const char *at) {
    compressor->line.length = 0;
    compressor->numbers.count = 0;
    char *out = text_room(&compressor->line, strcspn(at, "\n") + 1);
    bool is_directive = *at == '.';
    for (bool in_opcode = false; *at != '\n';) {
        in_opcode = is_directive || *at == '.' || (in_opcode && *at != ' ');
        int digits = 0;
        int64_t number = 0;
        while (!in_opcode && is_digit(at[digits]) && digits < MOST_DIGITS && (number || !digits))
            number = number * 10 + (at[digits++] - '0');
        if (digits || *at == '#')
            VEC_PUSH(compressor->arena, &compressor->numbers, digits ? number : -1);
        *out++ = digits ? '#' : *at;
        at += digits ? digits : 1;
    }
    *out++ = '\n';
    text_end_at(&compressor->line, out);
    return at + 1;
}

static void encode_line(Compressor *compressor) {
    const Text *line = &compressor->line;
    Pattern *pattern = map_get_bytes(&compressor->known, line->data, line->length);
    if (!pattern) {
        pattern = NEW(compressor->arena, Pattern);
        pattern->index = compressor->pattern_count++;
        pattern->numbers = NEW_ARRAY(compressor->arena, uint32_t, compressor->numbers.count);
        compressor->number_count += (uint32_t)compressor->numbers.count;
        map_put_bytes(&compressor->known, line->data, line->length, pattern);
        text_append_bytes(&compressor->patterns, line->data, line->length);
    }
    if (pattern->plan != compressor->plan)
        memset(pattern->numbers, 0, (size_t)compressor->numbers.count * sizeof(uint32_t));
    pattern->plan = compressor->plan;
    append_code(&compressor->codes, pattern->index);
    uint32_t *before = pattern->numbers;
    FOR_EACH (const int64_t, number, compressor->numbers) {
        int64_t change = *number < 0 ? 0 : *number - *before;
        uint32_t folded = (uint32_t)(change < 0 ? -2 * change - 1 : 2 * change);
        append_code(&compressor->codes, *number < 0 ? 0 : folded + 1);
        if (*number >= 0)
            *before++ = (uint32_t)*number;
    }
}

/* Leaves just the codes in the plan's image, and returns the length of its PTX. */
static uint32_t encode_plan(Arena *arena, Compressor *compressor, ptxloom_plan *plan) {
    Text ptx = {.arena = compressor->arena};
    for (uint32_t i = 0; i < plan->images->chunk_count; i++)
        text_append_bytes(&ptx, plan->images->chunks[i].bytes, plan->images->chunks[i].length);
    if (!ptx.length || ptx.data[ptx.length - 1] != '\n')
        text_append(&ptx, "\n");
    compressor->codes = (Text){.arena = arena};
    for (const char *at = ptx.data; *at; encode_line(compressor))
        at = split_line(compressor, at);
    ptxloom_image *images = arena_copy(arena, plan->images, plan->image_count * sizeof *images);
    images[0] = make_image(arena, 0, compressor->codes.data, compressor->codes.length);
    plan->images = images;
    return (uint32_t)ptx.length;
}

static void prepend_chunks(Arena *arena, ptxloom_image *image, ptxloom_image first) {
    ptxloom_chunk *chunks = NEW_ARRAY(arena, ptxloom_chunk, first.chunk_count + image->chunk_count);
    memcpy(chunks, first.chunks, first.chunk_count * sizeof *chunks);
    memcpy(chunks + first.chunk_count, image->chunks, image->chunk_count * sizeof *chunks);
    image->chunks = chunks;
    image->chunk_count += first.chunk_count;
}

static void compress_plans(Arena *arena, ptxloom_plan *plans, uint32_t count) {
    Arena temporary = {0};
    Compressor compressor = {&temporary, .known.arena = &temporary, .patterns.arena = arena,
                             .line.arena = &temporary};
    uint32_t *lengths = NEW_ARRAY(&temporary, uint32_t, count);
    for (; compressor.plan < count; compressor.plan++)
        lengths[compressor.plan] = encode_plan(arena, &compressor, &plans[compressor.plan]);
    ptxloom_image patterns =
        make_image(arena, 0, compressor.patterns.data, compressor.patterns.length);
    for (uint32_t i = 0; i < count; i++) {
        prepend_chunks(arena, (ptxloom_image *)plans[i].images, patterns);
        const uint32_t words[] = {lengths[i], compressor.pattern_count, compressor.number_count};
        add_extra(arena, &plans[i].extras, PTXLOOM_EXTRA_COMPRESSED, words, COUNT_OF(words));
    }
    arena_release(&temporary);
}

const ptxloom_kernel *compress_table(Arena *arena, const ptxloom_kernel *table, size_t most_bytes) {
    size_t bytes = 0;
    for (const ptxloom_plan *plan = table->plans; plan < table->plans + table->plan_count; plan++) {
        for (uint32_t i = 0; i < plan->images->chunk_count; i++)
            bytes += plan->images->chunks[i].length;
    }
    if (bytes <= most_bytes)
        return table;
    ptxloom_plan *plans = arena_copy(arena, table->plans, table->plan_count * sizeof *plans);
    compress_plans(arena, plans, table->plan_count);
    ptxloom_kernel *copy = arena_copy(arena, table, sizeof *table);
    copy->plans = plans;
    copy->version = oldest_version(copy);
    return copy;
}
