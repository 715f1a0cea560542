/* PTX is unrolled, so most of its lines differ from an earlier one only in their numbers, and by
 * little. Each line becomes a pattern's index and those differences:
 *
 *     fma.rn.f32 %f50, %f7, %f9, %f41;       pattern 0: fma.rn.f32 %f#, %f#, %f#, %f#;
 *     fma.rn.f32 %f51, %f7, %f10, %f42;      0: +50 +7 +9 +41       0: +1 0 +1 +1
 *
 * Unlike a general compressor's, the result is printable, so the C file shrinks as much as its
 * object does; and the patterns still show which instructions a kernel uses. */
#include "generator/host/compress.h"

#include "base/map.h"
#include "base/text.h"
#include "generator/host/table.h"

enum { MOST_DIGITS = 9 };

typedef struct Pattern {
    uint32_t index;
    uint32_t *numbers; /* as they were at its last use */
} Pattern;

typedef struct Compressor {
    Arena *arena;
    Map known;
    Text patterns, codes;
    uint32_t pattern_count, number_count;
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

/* The digits of an opcode, which come after a dot and before any blank, stay in the pattern. */
static const char *split_line(Compressor *compressor, const char *at) {
    compressor->line.length = 0;
    compressor->numbers.count = 0;
    char *out = text_room(&compressor->line, strcspn(at, "\n") + 1);
    for (bool in_opcode = false; *at != '\n';) {
        in_opcode = *at == '.' || (in_opcode && *at != ' ');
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

static void compress_plan(Arena *arena, ptxloom_plan *plan) {
    Arena temporary = {0};
    Text ptx = {.arena = &temporary};
    for (uint32_t i = 0; i < plan->images->chunk_count; i++)
        text_append_bytes(&ptx, plan->images->chunks[i].bytes, plan->images->chunks[i].length);
    if (!ptx.length || ptx.data[ptx.length - 1] != '\n')
        text_append(&ptx, "\n");
    Compressor compressor = {&temporary, .known.arena = &temporary, .patterns.arena = arena,
                             .codes.arena = &temporary, .line.arena = &temporary};
    for (const char *at = ptx.data; *at; encode_line(&compressor))
        at = split_line(&compressor, at);

    Text *whole = &compressor.patterns;
    text_append(whole, compressor.codes.data);
    ptxloom_image *images = arena_copy(arena, plan->images, plan->image_count * sizeof *images);
    images[0] = make_image(arena, 0, whole->data, whole->length);
    plan->images = images;
    const uint32_t words[] = {(uint32_t)ptx.length, compressor.pattern_count,
                              compressor.number_count};
    add_extra(arena, &plan->extras, PTXLOOM_EXTRA_COMPRESSED, words, COUNT_OF(words));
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
    for (uint32_t i = 0; i < table->plan_count; i++)
        compress_plan(arena, &plans[i]);
    ptxloom_kernel *copy = arena_copy(arena, table, sizeof *table);
    copy->plans = plans;
    copy->version = oldest_version(copy);
    return copy;
}
