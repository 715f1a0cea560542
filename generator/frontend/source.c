/* However an editor saved a spec, the rest of the front end sees the same text. */
#include "generator/frontend/source.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>

typedef enum Encoding { UTF8, UTF16_LITTLE, UTF16_BIG } Encoding;

enum { MALFORMED = -1, NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

typedef struct Decoder {
    const unsigned char *at, *end;
    Encoding encoding;
} Decoder;

/* By the byte-order mark, or else by the zero half of an ASCII first character. */
static Encoding detect_encoding(const unsigned char *bytes, size_t length) {
    if (length < 2)
        return UTF8;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return UTF16_LITTLE;
    return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? UTF16_BIG : UTF8;
}

static bool is_surrogate(int32_t code) {
    return code >= 0xd800 && code < 0xe000;
}

static int32_t next_utf8(Decoder *decoder) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    int32_t code = *decoder->at++;
    if (code < 0x80)
        return code;
    int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
    if (code < 0xc0 || code > 0xf4 || decoder->end - decoder->at < more)
        return MALFORMED;
    code &= 0x3f >> more;
    for (int i = 0; i < more; i++) {
        if ((*decoder->at & 0xc0) != 0x80)
            return MALFORMED;
        code = code << 6 | (*decoder->at++ & 0x3f);
    }
    return code < least[more] || code > 0x10ffff || is_surrogate(code) ? MALFORMED : code;
}

static int32_t next_unit(Decoder *decoder) {
    if (decoder->end - decoder->at < 2)
        return MALFORMED;
    const unsigned char *unit = decoder->at;
    decoder->at += 2;
    return decoder->encoding == UTF16_BIG ? unit[0] << 8 | unit[1] : unit[1] << 8 | unit[0];
}

static int32_t next_utf16(Decoder *decoder) {
    int32_t high = next_unit(decoder);
    if (!is_surrogate(high))
        return high;
    int32_t low = next_unit(decoder);
    if (high >= 0xdc00 || low < 0xdc00 || !is_surrogate(low))
        return MALFORMED;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static char *put_utf8(char *out, int32_t code) {
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(more ? (0xff80 >> more & 0xff) | code >> 6 * more : code);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static char *end_line(const char *start, char *out) {
    while (out > start && (out[-1] == ' ' || out[-1] == '\t'))
        out--;
    *out++ = '\n';
    return out;
}

static bool is_printable(int32_t code) {
    return code == '\t' || (code >= ' ' && code < 0x7f) ||
           (code >= 0xa0 && code != 0xfffe && code != 0xffff);
}

static const char *safe_name(Arena *arena, const char *path) {
    char *name = string_copy(arena, path_name(path));
    for (char *at = name; *at; at++) {
        bool letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!letter && !strchr("0123456789.+-", *at))
            *at = '_';
    }
    return name;
}

static void refuse_character(Job *job, Location location, int32_t code) {
    if (code == MALFORMED)
        job_fail(job, location, "the text here is neither UTF-8 nor UTF-16");
    else
        job_fail(job, location, "a spec cannot hold the control character U+%04X", (unsigned)code);
    report_hint(job->diagnostics, "save the file as plain text in UTF-8");
}

Source *source_decode(Job *job, const char *path, const char *bytes, size_t length,
                      const Location *included_at) {
    Source *source = NEW(job->arena, Source);
    source->path = string_copy(job->arena, path);
    source->name = safe_name(job->arena, path);
    Location location = {source, 1, 1, 1, included_at};
    if (length > LIMIT_FILE_BYTES) {
        job_fail(job, location, "this file is larger than the limit of %d bytes", LIMIT_FILE_BYTES);
        report_hint(job->diagnostics, "keep large test tensors in .npy files");
        return NULL;
    }
    const unsigned char *start = (const unsigned char *)bytes;
    Decoder decoder = {start, start + length, detect_encoding(start, length)};
    char *text = arena_alloc(job->arena, length * 3 / 2 + 2), *out = text;
    source->text = text;
    for (int32_t previous = 0, code = 0; decoder.at < decoder.end; previous = code) {
        code = decoder.encoding == UTF8 ? next_utf8(&decoder) : next_utf16(&decoder);
        if ((code == '\n' && previous == '\r') || (code == BYTE_ORDER_MARK && location.column == 1))
            continue;
        if (code == '\n' || code == '\r') {
            out = end_line(text, out);
            location.line++;
            location.column = 1;
        } else if (is_printable(code)) {
            out = put_utf8(out, code == NO_BREAK_SPACE ? ' ' : code);
            location.column++;
        } else {
            source->length = (size_t)(out - text);
            refuse_character(job, location, code);
            return NULL;
        }
    }
    if (location.column > 1)
        out = end_line(text, out);
    *out = '\0';
    source->length = (size_t)(out - text);
    return source;
}

Source *source_read(Job *job, const char *path, const Location *included_at) {
    size_t length;
    const char *bytes =
        job->files->read(job->files->context, job->arena, path, LIMIT_FILE_BYTES + 1, &length);
    if (bytes)
        return source_decode(job, path, bytes, length, included_at);
    Source missing = {.path = path};
    job_fail(job, (Location){.source = &missing, .used_at = included_at},
             "cannot read this file: %s", strerror(errno));
    return NULL;
}
