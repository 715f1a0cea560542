/* The overlap of strided views, against marking every byte. */
#include "generator/testing/harness/random.h"
#include "runtime/overlap.h"
#include "tests/runtime/support.h"

enum { MOST_RANK = 4, BYTES = 1 << 13 };

typedef struct Tensor {
    uint64_t address, element, rank, slots[2 * MOST_RANK]; /* extents, then strides */
    ptxloom_param param;
} Tensor;

static View view_of(Tensor *tensor) {
    static const uint16_t shape[] = {0, 1, 2, 3, 4, 5, 6, 7};
    tensor->param = (ptxloom_param){
        .rank = (uint16_t)tensor->rank, .element_bytes = (int64_t)tensor->element, .shape = shape};
    uint64_t elements = 1;
    for (unsigned i = 0; i < tensor->rank; i++)
        elements += (tensor->slots[i] - 1) * tensor->slots[tensor->rank + i];
    return (View){tensor->address, elements * tensor->element, &tensor->param, tensor->slots};
}

static Tensor random_tensor(Random *random) {
    Tensor tensor = {.address = (uint64_t)random_below(random, 200)};
    tensor.element = 1 + (uint64_t)random_below(random, 3);
    tensor.rank = 1 + (uint64_t)random_below(random, MOST_RANK);
    for (unsigned i = 0; i < tensor.rank; i++) {
        tensor.slots[i] = 1 + (uint64_t)random_below(random, 13 / (int)tensor.rank);
        tensor.slots[tensor.rank + i] =
            1 + (uint64_t)random_below(random, 4 << random_below(random, 5));
    }
    return tensor;
}

/* Sets `bit` in each of the tensor's bytes, and returns the bits that were there. */
static int mark(const Tensor *tensor, unsigned axis, uint8_t *at, int bit) {
    int met = 0;
    for (uint64_t i = 0; axis == tensor->rank && i < tensor->element; i++) {
        met |= at[i];
        at[i] |= (uint8_t)bit;
    }
    for (uint64_t i = 0; axis < tensor->rank && i < tensor->slots[axis]; i++)
        met |= mark(tensor, axis + 1, at + i * tensor->slots[tensor->rank + axis] * tensor->element,
                    bit);
    return met;
}

TEST(small_views_overlap_just_when_they_share_a_byte) {
    Random random = {0};
    int interleaved = 0;
    for (int i = 0; i < 200000; i++) {
        uint8_t bytes[BYTES] = {0};
        Tensor a = random_tensor(&random), b = random_tensor(&random);
        View first = view_of(&a), second = view_of(&b);
        assert_int_equal(ptxloom_view_overlaps_itself(&first), mark(&a, 0, bytes + a.address, 1));
        int shared = mark(&b, 0, bytes + b.address, 2) & 1;
        assert_int_equal(ptxloom_views_overlap(&first, &second), shared);
        interleaved += !shared && a.address < b.address && b.address < a.address + first.span;
    }
    assert_true(interleaved > 10000);
}

static bool overlap(Tensor a, Tensor b) {
    View first = view_of(&a), second = view_of(&b);
    return ptxloom_views_overlap(&first, &second);
}

/* Columns with these two pitches first meet in row 1000000006 of the first. */
TEST(large_views_are_settled_without_a_search) {
    Tensor b = {.address = 1000000006, 1, 1, {2000000000, 1000000008}};
    Tensor a = {.address = 0, 1, 1, {2000000000, 1000000009}};
    assert_true(overlap(a, b));
    a.slots[0] = 1000000006;
    assert_false(overlap(a, b));
    a.slots[0]++;
    assert_true(overlap(a, b));

    Tensor queries = {.address = 0, 2, 4, {64, 8192, 32, 128, 8192 * 6144, 6144, 128, 1}};
    Tensor keys = {.address = 2 * 4096, 2, 4, {64, 8192, 8, 128, 8192 * 6144, 6144, 128, 1}};
    assert_false(overlap(queries, keys));
    keys.address -= 2;
    assert_true(overlap(queries, keys));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_views_overlap_just_when_they_share_a_byte),
        cmocka_unit_test(large_views_are_settled_without_a_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
