/* Joins an image's chunks, and expands PTX that generator/host/compress.c has compressed. */
#include "runtime/image.h"

#include <stdlib.h>
#include <string.h>

/* A line with `#` in place of its numbers. */
typedef struct Pattern {
    const char *text;
    uint32_t *numbers; /* as they were at its last use */
} Pattern;

static char *join_chunks(const ptxloom_image *image) {
    size_t length = 0;
    for (uint32_t i = 0; i < image->chunk_count; i++)
        length += image->chunks[i].length;
    char *joined = malloc(length + 1), *end = joined;
    if (!joined)
        return NULL;
    for (uint32_t i = 0; i < image->chunk_count; end += image->chunks[i++].length)
        memcpy(end, image->chunks[i].bytes, image->chunks[i].length);
    *end = '\0';
    return joined;
}

static uint32_t read_code(const char **at) {
    uint32_t code = 0, shift = 0;
    for (; **at < '@'; shift += 5)
        code |= (uint32_t)(*(*at)++ - ' ') << shift;
    return code | (uint32_t)(*(*at)++ - '@') << shift;
}

static char *write_decimal(char *out, uint32_t number) {
    out = number < 10 ? out : write_decimal(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

static char *write_line(char *out, const Pattern *pattern, const char **codes) {
    uint32_t *number = pattern->numbers;
    for (const char *at = pattern->text; *at != '\n'; at++) {
        uint32_t code = *at == '#' ? read_code(codes) : 0;
        if (code--) {
            *number += code & 1 ? ~(code >> 1) : code >> 1;
            out = write_decimal(out, *number++);
        } else {
            *out++ = *at;
        }
    }
    *out = '\n';
    return out + 1;
}

static char *expand(const char *at, const uint32_t *extra) {
    uint32_t bytes = extra[2], pattern_count = extra[3], number_count = extra[4];
    Pattern *patterns =
        calloc(1, pattern_count * sizeof(Pattern) + number_count * sizeof(uint32_t));
    char *text = patterns ? malloc((size_t)bytes + 1) : NULL, *out = text;
    if (text) {
        uint32_t *numbers = (uint32_t *)(patterns + pattern_count);
        for (Pattern *pattern = patterns; pattern < patterns + pattern_count; pattern++, at++) {
            for (*pattern = (Pattern){at, numbers}; *at != '\n'; at++)
                numbers += *at == '#';
        }
        while (*at) {
            const Pattern *pattern = &patterns[read_code(&at)];
            out = write_line(out, pattern, &at);
        }
        *out = '\0';
    }
    free(patterns);
    return text;
}

char *ptxloom_read_image(const ptxloom_plan *plan, uint32_t index) {
    char *joined = join_chunks(&plan->images[index]);
    const uint32_t *compressed = ptxloom_find_extra(plan->extras, PTXLOOM_EXTRA_COMPRESSED);
    if (!joined || !compressed || index)
        return joined;
    char *text = expand(joined, compressed);
    free(joined);
    return text;
}
