/* Strided tensors on the host, and their way to and from logical arrays. */
#include "generator/testing/harness/tensor.h"

#include <errno.h>
#include <stdio.h>

bool tensor_measure(Arena *arena, const Param *param, const Argument *arguments, int64_t limit,
                    Tensor *tensor) {
    *tensor = (Tensor){.param = param};
    double count = 1, last = 0;
    for (int i = 0; i < param->shape.count; i++) {
        int64_t extent = evaluate_constant(param->shape.items[i], arguments).integer;
        int64_t stride = evaluate_constant(param->strides.items[i], arguments).integer;
        VEC_PUSH(arena, &tensor->shape, extent);
        VEC_PUSH(arena, &tensor->strides, stride);
        count = extent > 0 && count > 0 ? count * (double)extent : 0;
        last += ((double)extent - 1) * (double)stride;
    }
    double size = count > 0 ? (last + 1) * (double)param->type.bytes : 0;
    if (count > (double)limit || size > (double)limit)
        return false;
    tensor->count = (int64_t)count;
    tensor->size = (int64_t)size;
    return true;
}

int64_t tensor_offset(const Tensor *tensor, int64_t index) {
    int64_t offset = tensor->param->dense ? index : 0;
    for (int i = tensor->shape.count - 1; i >= 0 && !tensor->param->dense; i--) {
        offset += index % tensor->shape.items[i] * tensor->strides.items[i];
        index /= tensor->shape.items[i];
    }
    return offset * tensor->param->type.bytes;
}

int64_t tensor_run(const Tensor *tensor) {
    int64_t run = 1;
    for (int i = tensor->shape.count - 1; i >= 0 && tensor->count; i--) {
        if (tensor->shape.items[i] > 1 && tensor->strides.items[i] != run)
            break;
        run *= tensor->shape.items[i];
    }
    return run;
}

bool same_extents(const Extents *a, const Extents *b) {
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, sizeof *a->items * (size_t)a->count) == 0);
}

void tensor_allocate(Arena *arena, Tensor *tensor) {
    tensor->bytes = arena_alloc(arena, (size_t)tensor->size + 1);
}

void tensor_poison_gaps(Tensor *tensor) {
    int64_t run = tensor_run(tensor);
    if (run == tensor->count)
        return;
    memset(tensor->bytes, POISON, (size_t)tensor->size);
    for (int64_t i = 0; i < tensor->count; i += run)
        memset(tensor->bytes + tensor_offset(tensor, i), 0,
               (size_t)(run * tensor->param->type.bytes));
}

/* A piece takes in each dimension whose steps leave no more than a page between its elements. */
Pieces tensor_pieces(Arena *arena, const Tensor *tensor) {
    enum { PAGE = 4096 };
    int rank = tensor->shape.count;
    int64_t element = tensor->param->type.bytes;
    Pieces pieces = {*tensor, element};
    int64_t *extents = arena_copy(arena, tensor->shape.items, sizeof *extents * (size_t)rank);
    pieces.starts.shape.items = extents;
    for (bool grew = tensor->count; grew;) {
        grew = false;
        for (int i = 0; i < rank; i++) {
            if (extents[i] == 1 || tensor->strides.items[i] * element > pieces.bytes + PAGE)
                continue;
            pieces.bytes += (extents[i] - 1) * tensor->strides.items[i] * element;
            pieces.starts.count /= extents[i];
            extents[i] = 1;
            grew = true;
        }
    }
    return pieces;
}

bool tensor_may_overlap(const Tensor *tensor) {
    const int64_t *extents = tensor->shape.items, *strides = tensor->strides.items;
    for (int i = 0; i < tensor->shape.count && tensor->count; i++) {
        int64_t reach = 0;
        for (int j = 0; j < tensor->shape.count; j++)
            if (j != i && strides[j] <= strides[i])
                reach += (extents[j] - 1) * strides[j];
        if (extents[i] > 1 && reach >= strides[i])
            return true;
    }
    return false;
}

bool tensor_overlaps(Arena *arena, const Tensor *tensor) {
    if (!tensor_may_overlap(tensor))
        return false;
    bool *taken = NEW_ARRAY(arena, bool, tensor->size);
    for (int64_t i = 0; i < tensor->count; i++) {
        int64_t offset = tensor_offset(tensor, i);
        if (taken[offset])
            return true;
        taken[offset] = true;
    }
    return false;
}

const char *tensor_element_name(Arena *arena, const Tensor *tensor, int64_t index) {
    Extents at = tensor->shape;
    at.items = NEW_ARRAY(arena, int64_t, at.count);
    for (int i = at.count - 1; i >= 0; i--) {
        at.items[i] = index % tensor->shape.items[i];
        index /= tensor->shape.items[i];
    }
    return string_format(arena, "%s%s", tensor->param->name, extents_text(arena, &at));
}

static void add_leaves(Arena *arena, Leaves *leaves, ElementType type, const char *path,
                       int64_t offset) {
    if (!type.record) {
        VEC_PUSH(arena, leaves, (Leaf){path, type.scalar, offset});
        return;
    }
    FOR_EACH (const Field, field, type.record->fields) {
        Param array = {.name = string_format(arena, "%s.%s", path, field->name)};
        Tensor items = {&array, {field->shape.items, field->shape.count, 0}, .count = 1};
        FOR_EACH (const int64_t, extent, field->shape)
            items.count *= *extent;
        bool halves = type_is_packed(field->type.scalar);
        for (int64_t i = 0; i < items.count; i++)
            add_leaves(arena, leaves, field->type,
                       field->shape.count ? tensor_element_name(arena, &items, i) : array.name,
                       offset + field->offset +
                           (halves ? i / 2 + i % 2 * HIGH_HALF : i * field->type.bytes));
    }
}

Leaves element_leaves(Arena *arena, ElementType type) {
    Leaves leaves = {0};
    add_leaves(arena, &leaves, type, "", 0);
    return leaves;
}

/* ---- Arrays ---- */

static ScalarType array_type_of(ElementType type) {
    if (type.scalar == TYPE_U4 || type.scalar == TYPE_I4)
        return type.scalar == TYPE_U4 ? TYPE_U8 : TYPE_I8;
    return type.record ? TYPE_U8 : npy_dtype(type.scalar) ? type.scalar : TYPE_F32;
}

/* An array with no data. */
static Array array_for(Arena *arena, const Tensor *tensor) {
    ElementType type = tensor->param->type;
    Array array = {array_type_of(type), npy_dtype(array_type_of(type)), .count = tensor->count};
    FOR_EACH (const int64_t, extent, tensor->shape)
        VEC_PUSH(arena, &array.shape, *extent);
    if (type.record) {
        VEC_PUSH(arena, &array.shape, type.bytes);
        array.count *= type.bytes;
    }
    return array;
}

static bool travels_wider(ElementType type) {
    return !type.record && array_type_of(type) != type.scalar;
}

static void put_element(ElementType type, const Array *array, int64_t index, uint8_t *to) {
    if (travels_wider(type))
        scalar_write(type.scalar,
                     scalar_read(array->type, array->data + index * type_bytes(array->type)), to);
    else
        memcpy(to, array->data + index * type.bytes, (size_t)type.bytes);
}

/* How to get an array of the right dtype in NumPy. */
static const char *conversion(Arena *arena, const Param *param, const Array *array) {
    if (param->type.record)
        return string_format(arena,
                             "; a record travels as its bytes, so save the array as "
                             "`array.view(numpy.uint8).reshape(..., %lld)`",
                             (long long)param->type.bytes);
    const char *dtype = npy_dtype(array_type_of(param->type));
    if (!travels_wider(param->type) || !type_is_float(param->type.scalar))
        return string_format(arena, "; convert it with `numpy.save(path, array.astype(\"%s\"))`",
                             dtype);
    bool holds_bits = array->type != TYPE_COUNT && type_is_integer(array->type) &&
                      type_bytes(array->type) == param->type.bytes;
    return string_format(arena,
                         "; %s travels as %s values, so %sconvert it with "
                         "`numpy.save(path, array.astype(\"%s\"))`",
                         type_name(param->type.scalar), dtype,
                         holds_bits ? "view its bits as that type first, and " : "", dtype);
}

const char *tensor_from_array(Arena *arena, Tensor *tensor, const Array *array) {
    const Param *param = tensor->param;
    Array wanted = array_for(arena, tensor);
    const char *shape = extents_text(arena, &array->shape);
    const char *wanted_shape = extents_text(arena, &wanted.shape);
    if (array->type != wanted.type || strcmp(shape, wanted_shape) != 0)
        return string_format(arena, "holds %s%s, but `%s: %s` needs %s%s%s", array->dtype, shape,
                             param->name, param->declaration, wanted.dtype, wanted_shape,
                             array->type == wanted.type ? "" : conversion(arena, param, array));
    ScalarType type = param->type.scalar;
    for (int64_t i = 0; type_is_packed(type) && !type_is_float(type) && i < tensor->count; i++) {
        int64_t value = scalar_read(array->type, array->data + i).integer;
        if (value != integer_wrap(type, (uint64_t)value))
            return string_format(arena,
                                 "gives %s the value %lld, which %s cannot hold; it takes one "
                                 "value for each element, not packed bytes",
                                 tensor_element_name(arena, tensor, i), (long long)value,
                                 type_name(type));
    }
    for (int64_t i = 0; i < tensor->count; i++)
        put_element(param->type, array, i, tensor->bytes + tensor_offset(tensor, i));
    uint8_t *element = arena_alloc(arena, (size_t)param->type.bytes);
    for (int64_t i = 0, count = tensor_may_overlap(tensor) ? tensor->count : 0; i < count; i++) {
        put_element(param->type, array, i, element);
        if (memcmp(element, tensor->bytes + tensor_offset(tensor, i), (size_t)param->type.bytes) !=
            0)
            return string_format(arena,
                                 "gives %s one value and a later element another, but the "
                                 "strides %s put them in one place",
                                 tensor_element_name(arena, tensor, i),
                                 extents_text(arena, &tensor->strides));
    }
    return NULL;
}

Array tensor_to_array(Arena *arena, const Tensor *tensor) {
    ElementType type = tensor->param->type;
    Array array = array_for(arena, tensor);
    array.data = arena_alloc(arena, (size_t)(array.count * type_bytes(array.type)) + 1);
    for (int64_t i = 0; i < tensor->count; i++) {
        const uint8_t *from = tensor->bytes + tensor_offset(tensor, i);
        if (travels_wider(type) || array.type == TYPE_BOOL)
            scalar_write(array.type, scalar_read(type.scalar, from),
                         array.data + i * type_bytes(array.type));
        else
            memcpy(array.data + i * type.bytes, from, (size_t)type.bytes);
    }
    return array;
}

const char *array_load(Arena *arena, const char *path, Array *array) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return string_format(arena, "cannot be read: %s", strerror(errno));
    Arena raw = {0};
    Text bytes = {.arena = &raw};
    char block[1 << 14];
    /* Stops early at what is not a .npy file, which may have no end. */
    for (size_t got = sizeof block;
         got == sizeof block && (!bytes.length || *bytes.data == '\x93');)
        text_append_bytes(&bytes, block, got = fread(block, 1, sizeof block, file));
    const char *error =
        ferror(file) ? string_format(arena, "cannot be read: %s", strerror(errno))
                     : npy_read(arena, (const uint8_t *)text_string(&bytes), bytes.length, array);
    fclose(file);
    arena_release(&raw);
    return error;
}
