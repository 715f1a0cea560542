/* The contents of a case's tensors. Outputs are filled too, so that an element that is not stored
 * can be seen to keep its value. */
#include "generator/testing/harness/trial.h"

#include "generator/testing/harness/random.h"
#include "generator/testing/harness/survey.h"

enum { SMALL_INTEGER = 100, LARGEST_INDEX = 300 };

typedef struct Filler {
    Random random;
    const TestValue *range; /* or NULL */
    bool steers;
    int least_dim, most_dim;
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

static Constant any_value(Filler *filler, ScalarType type) {
    static const uint8_t truths[] = {0, 0, 0, 0, 1, 1, 2, 0x80};
    Random *random = &filler->random;
    if (filler->range)
        return in_range(filler, type);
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
    for (int64_t i = 0; i < tensor->count; i++) {
        uint8_t *element = tensor->bytes + tensor_offset(tensor, i);
        FOR_EACH (const Leaf, leaf, leaves)
            scalar_write(leaf->type, any_value(filler, leaf->type), element + leaf->offset);
    }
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
    Survey survey = survey_program(launch->arena, kernel, &VEC_LAST(kernel->rows).program);
    Filler filler = {.random = {seed}};
    find_index_bounds(launch, &filler);
    for (int i = 0; i < launch->count; i++) {
        Tensor *tensor = &launch->operands[i].tensor;
        const TestValue *value = test->source ? &test->source->given[i] : NULL;
        if (!tensor->param || (test->purpose && !tensor->count))
            continue;
        if (value && (value->kind == TEST_VALUE_LITERAL || value->kind == TEST_VALUE_FILE)) {
            const char *error = fill_from_value(launch->arena, tensor, value);
            if (error)
                return error;
            continue;
        }
        filler.range = value && value->kind == TEST_VALUE_RANDOM ? value : NULL;
        filler.steers = survey.steers[i] && !tensor->param->type.record;
        fill_randomly(launch->arena, tensor, &filler);
    }
    return NULL;
}
