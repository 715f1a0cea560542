/* A .npy file is a magic string, a version, the length of a header, that header, and the data. The
 * header is a Python dictionary:
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
 *
 * Nothing is allocated for the data until the file is known to hold all of it. */
#include "generator/testing/harness/npy.h"

#include <ctype.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, MOST_DIMENSIONS = 64, HEADER_ALIGNMENT = 64 };

static const struct {
    const char *code, *name;
} dtypes[TYPE_COUNT] = {
    [TYPE_BOOL] = {"b1", "bool"},   [TYPE_I8] = {"i1", "int8"},     [TYPE_U8] = {"u1", "uint8"},
    [TYPE_I16] = {"i2", "int16"},   [TYPE_U16] = {"u2", "uint16"},  [TYPE_I32] = {"i4", "int32"},
    [TYPE_U32] = {"u4", "uint32"},  [TYPE_I64] = {"i8", "int64"},   [TYPE_U64] = {"u8", "uint64"},
    [TYPE_F16] = {"f2", "float16"}, [TYPE_F32] = {"f4", "float32"}, [TYPE_F64] = {"f8", "float64"},
};

const char *npy_dtype(ScalarType type) {
    return dtypes[type].name;
}

const char *extents_text(Arena *arena, const Extents *extents) {
    Text text = {.arena = arena};
    text_append(&text, "[");
    for (int i = 0; i < extents->count; i++)
        text_printf(&text, "%s%lld", i ? ", " : "", (long long)extents->items[i]);
    text_append(&text, "]");
    return text_string(&text);
}

/* ---- The header ---- */

typedef struct Header {
    Arena *arena;
    const uint8_t *at, *end;
    const char *descr;
    bool has_order, has_shape, column_major;
    Extents shape;
} Header;

static bool take(Header *header, const char *word) {
    while (header->at < header->end && isspace(*header->at))
        header->at++;
    size_t length = strlen(word);
    if ((size_t)(header->end - header->at) < length || memcmp(header->at, word, length) != 0)
        return false;
    header->at += length;
    return true;
}

/* Only printable ASCII, as it may end up in a message. */
static const char *take_string(Header *header) {
    if (!take(header, "'") && !take(header, "\""))
        return NULL;
    const uint8_t *start = header->at;
    while (header->at < header->end && *header->at != start[-1] && *header->at >= ' ' &&
           *header->at <= '~')
        header->at++;
    if (header->at == header->end || *header->at != start[-1])
        return NULL;
    return string_slice(header->arena, (const char *)start, (size_t)(header->at++ - start));
}

static bool take_shape(Header *header) {
    if (header->has_shape || !take(header, "("))
        return false;
    header->has_shape = true;
    while (!take(header, ")")) {
        const uint8_t *start = header->at;
        int64_t extent = 0;
        while (header->at < header->end && isdigit(*header->at) && extent < INT64_MAX / 10 - 1)
            extent = extent * 10 + (*header->at++ - '0');
        if (header->at == start || header->shape.count == MOST_DIMENSIONS)
            return false;
        VEC_PUSH(header->arena, &header->shape, extent);
        take(header, "L"); /* as Python 2 wrote them */
        if (!take(header, ","))
            return take(header, ")");
    }
    return true;
}

/* A list of fields. It is never read, so it is enough to find its end. */
static bool take_fields(Header *header) {
    for (int64_t depth = 1; depth; header->at++) {
        if (header->at == header->end)
            return false;
        depth += (*header->at == '[') - (*header->at == ']');
    }
    header->descr = "a structured dtype";
    return true;
}

static bool take_entry(Header *header) {
    const char *key = take_string(header);
    if (!key || !take(header, ":"))
        return false;
    if (strcmp(key, "shape") == 0)
        return take_shape(header);
    if (strcmp(key, "descr") == 0)
        return take(header, "[") ? take_fields(header)
                                 : (header->descr = take_string(header)) != NULL;
    header->has_order = true;
    return strcmp(key, "fortran_order") == 0 &&
           ((header->column_major = take(header, "True")) || take(header, "False"));
}

static bool take_dictionary(Header *header) {
    if (!take(header, "{"))
        return false;
    while (!take(header, "}")) {
        if (!take_entry(header))
            return false;
        if (take(header, "}"))
            break;
        if (!take(header, ","))
            return false;
    }
    return header->descr && header->has_order && header->has_shape;
}

/* ---- The data ---- */

static void find_type(const Header *header, Array *array) {
    const char *code = header->descr + (*header->descr && strchr("<>|=", *header->descr));
    array->type = TYPE_COUNT;
    array->dtype = header->descr;
    for (int type = 0; type < TYPE_COUNT; type++) {
        if (dtypes[type].code && strcmp(dtypes[type].code, code) == 0) {
            array->type = (ScalarType)type;
            array->dtype = dtypes[type].name;
        }
    }
}

/* -1 if it is beyond any file. */
static int64_t element_count(const Extents *shape) {
    int64_t count = 1;
    FOR_EACH (const int64_t, extent, *shape)
        if (*extent == 0)
            return 0;
    FOR_EACH (const int64_t, extent, *shape) {
        if (*extent > INT64_MAX / 8 / count)
            return -1;
        count *= *extent;
    }
    return count;
}

static int64_t column_major_index(const Extents *shape, int64_t index) {
    int64_t at = 0;
    for (int i = shape->count - 1; i >= 0; i--) {
        at = at * shape->items[i] + index % shape->items[i];
        index /= shape->items[i];
    }
    return at;
}

static void copy_data(const Header *header, Array *array) {
    int size = type_bytes(array->type);
    bool swap = header->descr[0] == '>';
    array->data = arena_copy(header->arena, header->end, (size_t)(array->count * size));
    for (int64_t i = 0; (swap || header->column_major) && i < array->count; i++) {
        int64_t from = header->column_major ? column_major_index(&array->shape, i) : i;
        for (int byte = 0; byte < size; byte++)
            array->data[i * size + byte] =
                header->end[from * size + (swap ? size - 1 - byte : byte)];
    }
}

const char *npy_read(Arena *arena, const uint8_t *bytes, size_t length, Array *array) {
    if (length >= 2 && memcmp(bytes, "PK", 2) == 0)
        return "is a zip file, as numpy.savez writes; save each array with numpy.save";
    if (!length || memcmp(bytes, magic, length < MAGIC_BYTES ? length : MAGIC_BYTES) != 0)
        return "is not a .npy file";
    int version = length > MAGIC_BYTES ? bytes[MAGIC_BYTES] : 1;
    if (version < 1 || version > 3)
        return string_format(arena, "is of .npy version %d; the known ones are 1 to 3", version);
    size_t start = MAGIC_BYTES + 2 + (version == 1 ? 2 : 4), header_bytes = 0;
    for (size_t i = start; length >= start && i > MAGIC_BYTES + 2; i--)
        header_bytes = header_bytes << 8 | bytes[i - 1];
    if (length < start || header_bytes > length - start)
        return string_format(arena, "is cut short: it has %zu bytes, and its header needs %zu",
                             length, start + header_bytes);

    Header header = {arena, bytes + start, bytes + start + header_bytes, .descr = NULL};
    if (!take_dictionary(&header))
        return string_format(arena, "has a damaged header, at byte %td", header.at - bytes);
    *array = (Array){.shape = header.shape, .count = element_count(&header.shape)};
    find_type(&header, array);
    const char *shape = extents_text(arena, &array->shape);
    if (array->count < 0)
        return string_format(arena, "claims the shape %s, which no file can hold", shape);
    if (array->type == TYPE_COUNT)
        return NULL;
    unsigned long long needed =
        (unsigned long long)array->count * (unsigned)type_bytes(array->type);
    size_t present = length - start - header_bytes;
    if (present < needed)
        return string_format(arena, "is cut short: it has %zu bytes of data, and %s%s needs %llu",
                             present, array->dtype, shape, needed);
    copy_data(&header, array);
    return NULL;
}

void npy_write(Text *file, const Array *array) {
    Text header = {.arena = file->arena};
    text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                type_bytes(array->type) == 1 ? '|' : '<', dtypes[array->type].code);
    FOR_EACH (const int64_t, extent, array->shape)
        text_printf(&header, "%lld, ", (long long)*extent);
    text_append(&header, "), }");
    while ((MAGIC_BYTES + 4 + header.length + 1) % HEADER_ALIGNMENT)
        text_append(&header, " ");
    text_append(&header, "\n");
    const uint8_t version_and_length[] = {1, 0, (uint8_t)header.length,
                                          (uint8_t)(header.length >> 8)};
    text_append(file, magic);
    text_append_bytes(file, (const char *)version_and_length, sizeof version_and_length);
    text_append(file, header.data);
    text_append_bytes(file, (const char *)array->data,
                      (size_t)(array->count * type_bytes(array->type)));
}

bool npy_is_generated(const char *start, size_t length) {
    if (length < MAGIC_BYTES + 4 || memcmp(start, magic, MAGIC_BYTES) != 0)
        return false;
    const char *header = start + MAGIC_BYTES + 4, *ending = strstr(header, ", ), }");
    return ending && ending < header + strcspn(header, "\n");
}
