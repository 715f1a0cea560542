/* The contents of a case's tensors. Outputs are filled too, so that an element that is not stored
 * can be seen to keep its value. */
#include "generator/testing/harness/trial.h"

#include "generator/testing/harness/random.h"
#include "generator/testing/harness/survey.h"

#include <stdlib.h>

enum { SMALL_INTEGER = 100, LARGEST_INDEX = 300 };

/* These are in the normal range of each float type that a spec uses, so that merely narrowing an
 * input loses no more than a rounding. */
#define LARGE 400.0
#define TINY 0x1p-10
#define TINY_IN_E4M3 0x1p-5

/* Values this near to -LARGE have a variance of about one rounding of their squares in f32. */
#define SPREAD 0.25

typedef struct Filler {
    Random random;
    const TestValue *range; /* or NULL */
    bool steers;
    int least_dim, most_dim;
    Data data;
    double tiny, constant;
} Filler;

/* From the low end up to the high one, which is left out unless nothing else is there. */
static Constant in_range(Filler *filler, ScalarType type) {
    double low = filler->range->low, high = filler->range->high;
    if (!type_is_float(type)) {
        low = ceil(low);
        high = fmax(ceil(high), low);
    }
    double fraction = random_fraction(&filler->random),
           value = low * (1 - fraction) + high * fraction;
    value = value < high && value > low ? value : low;
    Number number = real_exact(type_is_float(type) ? value : floor(value));
    Arithmetic cast = {OP_CAST, type, .operand_types = {TYPE_F64}};
    Constant result = number_cast(&cast, &number, NULL, NULL).value;
    if (type_is_integer(type) && high - low > 0x1p53) /* a double has too few bits to fill it */
        result.integer ^= (int64_t)(random_bits(&filler->random) >> 53);
    return result;
}

/* Most lie within the case's dims, and a few just outside. */
static int64_t an_index(Filler *filler, ScalarType type) {
    Random *random = &filler->random;
    int most = filler->most_dim < INT8_MAX || type_bytes(type) > 1 ? filler->most_dim : INT8_MAX;
    if (random_below(random, 2))
        return random_below(random, filler->least_dim < most ? filler->least_dim : most);
    return random_below(random, most + 1) - (type_is_signed(type) && !random_below(random, 4));
}

bool data_apply(Data data, const TestCase *source, const Param *tensor, bool steers) {
    TestValueKind given = source ? source->given[tensor->index].kind : TEST_VALUE_ABSENT;
    if (tensor->kind != PARAM_IN && tensor->kind != PARAM_INOUT)
        return false;
    bool is_record = tensor->type.record;
    if (data == DATA_COLLIDING)
        return steers && !is_record && type_is_integer(tensor->type.scalar) &&
               (given == TEST_VALUE_ABSENT || given == TEST_VALUE_RANDOM);
    return given == TEST_VALUE_ABSENT &&
           (data == DATA_ZERO ? !steers || is_record || type_is_float(tensor->type.scalar)
                              : !is_record && type_is_float(tensor->type.scalar));
}

/* 1 is inside nearly every tensor, and unlike 0 is seldom an index that is passed over. */
static int64_t common_index(const TestValue *range) {
    double index = range ? fmax(ceil(range->low), fmin(1, ceil(range->high) - 1)) : 1;
    return fabs(index) < 0x1p63 ? (int64_t)index : 1;
}

static Constant unusual_value(Filler *filler) {
    double value = 2 * random_fraction(&filler->random) - 1;
    switch (filler->data) {
    case DATA_LARGE: return (Constant){.real = LARGE * value};
    case DATA_TINY: return (Constant){.real = filler->tiny * (value + copysign(1, value)) / 2};
    case DATA_CONSTANT: return (Constant){.real = filler->constant};
    case DATA_OFFSET: return (Constant){.real = SPREAD * value - LARGE};
    case DATA_COLLIDING: return (Constant){.integer = common_index(filler->range)};
    default: return (Constant){0};
    }
}

static Constant any_value(Filler *filler, ScalarType type) {
    static const uint8_t truths[] = {0, 0, 0, 0, 1, 1, 2, 0x80};
    Random *random = &filler->random;
    if (filler->data != DATA_USUAL)
        return unusual_value(filler);
    if (filler->range)
        return in_range(filler, type);
    if (type == TYPE_E2M1)
        return scalar_read(type, &(uint8_t){(uint8_t)random_below(random, 16)});
    if (type_is_float(type))
        return (Constant){.real = 2 * random_fraction(random) - 1};
    if (type == TYPE_BOOL)
        return (Constant){.integer = truths[random_below(random, COUNT_OF(truths))]};
    if (filler->steers)
        return (Constant){.integer = an_index(filler, type)};
    if (type == TYPE_I32 || type == TYPE_I64)
        return (Constant){.integer = random_below(random, 2 * SMALL_INTEGER + 1) - SMALL_INTEGER};
    return (Constant){.integer = (int64_t)random_bits(random)};
}

static void fill_randomly(Arena *arena, Tensor *tensor, Filler *filler) {
    Leaves leaves = element_leaves(arena, tensor->param->type);
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at)) {
        uint8_t *element = tensor->bytes + at.offset;
        FOR_EACH (const Leaf, leaf, leaves)
            scalar_put(leaf->type, any_value(filler, leaf->type), element, leaf->offset);
    }
}

static int compare_integers(const void *first, const void *second) {
    int64_t a = ((const Constant *)first)->integer, b = ((const Constant *)second)->integer;
    return (a > b) - (a < b);
}

static void put_in_order(Arena *arena, Tensor *tensor) {
    ScalarType type = tensor->param->type.scalar;
    Constant *values = NEW_ARRAY(arena, Constant, tensor->count + 1);
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at))
        values[at.index] = scalar_read(type, tensor->bytes + at.offset);
    qsort(values, (size_t)tensor->count, sizeof *values, compare_integers);
    for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at))
        scalar_write(type, values[at.index], tensor->bytes + at.offset);
}

const char *fill_from_value(Arena *arena, Tensor *tensor, const TestValue *value) {
    Array array;
    const char *name = value->path, *error = NULL;
    if (value->kind == TEST_VALUE_FILE) {
        error = array_load(arena, value->path, &array);
    } else {
        name = string_format(arena, "the literal for %s", tensor->param->name);
        array = tensor_to_array(arena, tensor);
        for (int i = 0; i < value->elements.count && i < array.count; i++)
            scalar_write(array.type, value->elements.items[i],
                         array.data + (ptrdiff_t)i * type_bytes(array.type));
    }
    error = error ? error : tensor_from_array(arena, tensor, &array);
    return error ? string_format(arena, "%s %s", name, error) : NULL;
}

static void find_index_bounds(const Launch *launch, Filler *filler) {
    filler->least_dim = LARGEST_INDEX;
    filler->most_dim = 2;
    for (int i = 0; i < launch->count; i++) {
        FOR_EACH (const int64_t, extent, launch->operands[i].tensor.shape) {
            int dim = *extent < LARGEST_INDEX ? (int)*extent : LARGEST_INDEX;
            filler->least_dim = dim > 1 && dim < filler->least_dim ? dim : filler->least_dim;
            filler->most_dim = dim > filler->most_dim ? dim : filler->most_dim;
        }
    }
}

const char *fill_tensors(Launch *launch, const Case *test, uint64_t seed) {
    const Kernel *kernel = launch->runnable->compiled->kernel;
    Survey survey = survey_program(launch->arena, kernel, &VEC_LAST(kernel->schedules).program);
    Filler filler = {.random = {seed}, .tiny = survey.has_e4m3 ? TINY_IN_E4M3 : TINY};
    find_index_bounds(launch, &filler);
    for (int i = 0; i < launch->count; i++) {
        Tensor *tensor = &launch->operands[i].tensor;
        const TestValue *value = test->source ? &test->source->given[i] : NULL;
        if (!tensor->param || (test->purpose && !tensor->count))
            continue;
        if (value && value->kind == TEST_VALUE_NULL)
            launch_leave_out(launch, tensor->param, false);
        if (value && (value->kind == TEST_VALUE_LITERAL || value->kind == TEST_VALUE_FILE)) {
            const char *error = fill_from_value(launch->arena, tensor, value);
            if (error)
                return error;
            continue;
        }
        filler.range = value && value->kind == TEST_VALUE_RANDOM ? value : NULL;
        filler.steers = survey.steers[i] && !tensor->param->type.record;
        bool unusual = (!test->only || test->only == tensor->param) &&
                       data_apply(test->data, test->source, tensor->param, survey.steers[i]);
        filler.data = unusual ? test->data : DATA_USUAL;
        if (filler.data == DATA_CONSTANT)
            filler.constant = (test->only ? LARGE : 1) * (1 + random_fraction(&filler.random)) / 2;
        fill_randomly(launch->arena, tensor, &filler);
        if (filler.steers && survey.rises[i] && !filler.range &&
            type_is_integer(tensor->param->type.scalar))
            put_in_order(launch->arena, tensor);
    }
    return NULL;
}
