/* Layouts and swizzles, against a model that lists every thread, register, byte and bank. An
 * element is named here by a number, whose bit i is the tile's i-th Bit. */
#include "base/arena.h"
#include "generator/layout/conversion.h"
#include "generator/layout/swizzle.h"
#include "generator/target/matrix.h"
#include "generator/testing/harness/random.h"
#include "tests/unit.h"

#include <string.h>

enum { TRIALS = 3000, MOST_BITS = 12, LANES = 32, BANKS = 32 };

typedef struct Tile {
    AxisTable table;
    Bits bits;
    int thread_bits;
} Tile;

static Tile random_tile(Random *random) {
    Tile tile = {.table.count = 1 + random_below(random, 3)};
    for (int axis = 0, left = MOST_BITS; axis < tile.table.count; axis++) {
        int bits = random_below(random, 9);
        left -= tile.table.bits[axis] = bits < left ? bits : left;
    }
    tile.bits = axis_bits(&tile.table, only_axis(tile.table.count) - 1);
    tile.thread_bits = LANE_BITS + random_below(random, 3);
    return tile;
}

/* Runs of neighbouring bits, as real layouts have, with some copies. */
static Layout random_layout(Random *random, const Tile *tile) {
    Layout layout = {0};
    for (int i = 0, next = 0; tile->bits.count && i < tile->thread_bits; i++, next++) {
        if (i == 0 || random_below(random, 3) == 0)
            next = random_below(random, tile->bits.count);
        Bit bit = tile->bits.items[next % tile->bits.count];
        if (layout_find(&layout, bit) < 0 && random_below(random, 12))
            layout.thread[i] = bit;
    }
    return layout;
}

/* The part of an element's name that `number` gives, when its bits stand for those listed. */
static uint32_t element_part(const Bits *all, const Bit *list, int count, uint32_t number) {
    uint32_t element = 0;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < all->count; j++)
            element |= (number >> i & (all->items[j] == list[i])) << j;
    }
    return element;
}

static uint32_t thread_part(const Bits *all, const Layout *layout, uint32_t thread) {
    return element_part(all, layout->thread, MAX_THREAD_BITS, thread);
}

static uint32_t register_part(const Bits *all, const Bits *registers, uint32_t number) {
    return element_part(all, registers->items, registers->count, number);
}

/* ---- Layouts ---- */

TEST(a_layout_holds_every_element_equally_often) {
    Random random = {1};
    for (int trial = 0; trial < TRIALS / 4; trial++) {
        Tile tile = random_tile(&random);
        Layout layout = random_layout(&random, &tile);
        AxisSet axes = (AxisSet)random_below(&random, 1 << tile.table.count);
        Bits bits = axis_bits(&tile.table, axes), own = register_bits(&tile.table, &layout, axes);
        assert_int_equal(bits.count, count_axis_bits(&tile.table, axes));
        int copies[1 << MOST_BITS] = {0}, first_copies[1 << MOST_BITS] = {0};
        unsigned mask = layout_thread_mask(&layout, axes);
        for (uint32_t number = 0; number < 1U << own.count; number++) {
            uint32_t part = register_part(&bits, &own, number);
            for (uint32_t thread = 0; thread < 1U << tile.thread_bits; thread++) {
                uint32_t element = part | thread_part(&bits, &layout, thread);
                copies[element]++;
                first_copies[element] += !(thread & ~mask);
            }
        }
        for (int element = 0; element < 1 << bits.count; element++) {
            assert_int_equal(copies[element], 1 << (tile.thread_bits - count_ones(mask)));
            assert_int_equal(first_copies[element], 1);
        }
    }
}

/* Whether each thread's new elements are held by a thread that differs from it only in these bits.
 */
static bool can_be_had(const Tile *tile, const Layout *from, const Layout *to, uint32_t varying) {
    AxisSet all = only_axis(tile->table.count) - 1;
    Bits before = register_bits(&tile->table, from, all),
         after = register_bits(&tile->table, to, all);
    uint32_t any =
        register_part(&tile->bits, &before, UINT32_MAX) | thread_part(&tile->bits, from, varying);
    for (uint32_t thread = 0; thread < 1U << tile->thread_bits; thread++) {
        for (uint32_t last = 0; last < 2; last++) {
            uint32_t wanted =
                thread_part(&tile->bits, to, thread) | register_part(&tile->bits, &after, 0 - last);
            if ((wanted ^ thread_part(&tile->bits, from, thread)) & ~any)
                return false;
        }
    }
    return true;
}

TEST(a_conversion_takes_the_shortest_route_that_has_its_elements) {
    Random random = {7};
    int seen[3] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        Tile tile = random_tile(&random);
        Layout from = random_layout(&random, &tile), to = random_layout(&random, &tile);
        Route route = can_be_had(&tile, &from, &to, 0)           ? BY_REGISTERS
                      : can_be_had(&tile, &from, &to, LANES - 1) ? BY_SHUFFLES
                                                                 : BY_SHARED;
        assert_int_equal(shortest_route(&from, &to, only_axis(tile.table.count) - 1), route);
        seen[route]++;
    }
    assert_true(seen[BY_REGISTERS] && seen[BY_SHUFFLES] && seen[BY_SHARED]);
}

TEST(layouts_agree_just_when_each_thread_holds_the_same) {
    Random random = {2};
    int agreed = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Tile tile = random_tile(&random);
        Layout a = random_layout(&random, &tile), b = random_layout(&random, &tile);
        AxisSet axes = 1 + (AxisSet)random_below(&random, (1 << tile.table.count) - 1);
        if (trial % 2)
            b = layout_restrict(&a, (AxisSet)random_below(&random, 1 << tile.table.count));
        Bits bits = axis_bits(&tile.table, axes);
        Layout restricted = layout_restrict(&a, axes);
        bool same = true;
        for (uint32_t thread = 0; thread < 1U << tile.thread_bits; thread++) {
            same &= thread_part(&bits, &a, thread) == thread_part(&bits, &b, thread);
            assert_int_equal(thread_part(&tile.bits, &restricted, thread),
                             register_part(&tile.bits, &bits, thread_part(&bits, &a, thread)));
        }
        assert_int_equal(layouts_agree(&a, &b, axes), same);
        agreed += same;
    }
    assert_in_range(agreed, TRIALS / 10, TRIALS * 9 / 10);
}

TEST(filling_a_layout_leaves_no_needless_copies) {
    Random random = {3};
    for (int trial = 0; trial < TRIALS; trial++) {
        Tile tile = random_tile(&random);
        Layout before = random_layout(&random, &tile), after = before;
        layout_fill(&after, tile.thread_bits, &tile.bits);
        int used = 0;
        for (int i = 0; i < MAX_THREAD_BITS; i++) {
            assert_true(before.thread[i] == NO_BIT || after.thread[i] == before.thread[i]);
            used += layout_find(&after, after.thread[i]) == i;
        }
        assert_int_equal(count_ones(layout_thread_mask(&after, ~(AxisSet)0)), used);
        assert_int_equal(used,
                         tile.bits.count < tile.thread_bits ? tile.bits.count : tile.thread_bits);
    }
}

TEST(renumbering_names_the_same_element) {
    Random random = {4};
    for (int trial = 0; trial < TRIALS; trial++) {
        Tile tile = random_tile(&random);
        Bits lists[2] = {0};
        for (int i = 0; i < 2 * tile.bits.count; i++)
            bits_merge(&lists[i % 2],
                       &(Bits){1, {tile.bits.items[random_below(&random, tile.bits.count)]}});
        Renumbering map = renumbering(&lists[0], &lists[1]);
        Bits dropped = bits_without(&lists[0], &lists[1]);
        uint32_t lost = register_part(&tile.bits, &dropped, UINT32_MAX);
        for (uint32_t number = 0; number < 1U << lists[0].count; number++)
            assert_int_equal(register_part(&tile.bits, &lists[1], renumber(&map, number)),
                             register_part(&tile.bits, &lists[0], number) & ~lost);
    }
}

/* ---- Shared memory ---- */

static uint32_t offset_of(const Swizzle *swizzle, uint32_t element) {
    uint32_t offset = 0;
    for (int i = 0; i < swizzle->bits.count; i++)
        offset ^= element >> i & 1 ? swizzle->offsets[i] : 0;
    return offset;
}

static void check_placement(const Swizzle *swizzle, const Bits *bits) {
    assert_int_equal(swizzle->bits.count, bits->count);
    assert_int_equal(bits_without(bits, &swizzle->bits).count, 0);
    bool taken[1 << (MOST_BITS + 1)] = {0};
    for (uint32_t element = 0; element < 1U << bits->count; element++) {
        uint32_t offset = offset_of(swizzle, element), size = (uint32_t)swizzle->element_bytes;
        assert_true(offset % size == 0 && offset < swizzle_bytes(swizzle) && !taken[offset / size]);
        taken[offset / size] = true;
    }
}

/* The byte that the PTX ISA says an instruction puts at this byte of a lane's registers. */
static uint32_t byte_reached(SharedForm form, const uint32_t *addresses, uint32_t lane,
                             uint32_t byte) {
    uint32_t rows = byte / 4 * 8; /* the first of the lanes that give this matrix's rows */
    switch (form) {
    case SHARED_MATRIX: return addresses[rows + lane / 4] + lane % 4 * 4 + byte % 4;
    case SHARED_MATRIX_TRANSPOSED:
        return addresses[rows + lane % 4 * 2 + byte % 4 / 2] + lane / 4 * 2 + byte % 2;
    default: return addresses[lane] + byte;
    }
}

/* The most words that one bank serves, to any of the groups of lanes that go together. */
static int count_passes(const uint32_t *addresses, int lanes, int bytes) {
    int words = bytes < BANK_BYTES ? 1 : bytes / BANK_BYTES, most = 0;
    for (int first = 0; first < lanes; first += BANKS / words) {
        int served[BANKS] = {0};
        for (int lane = first; lane < first + BANKS / words; lane++) {
            bool repeats = false;
            for (int earlier = first; earlier < lane; earlier++)
                repeats |= addresses[earlier] / BANK_BYTES == addresses[lane] / BANK_BYTES;
            for (int word = 0; !repeats && word < words; word++) {
                int count = ++served[(addresses[lane] / BANK_BYTES + (uint32_t)word) % BANKS];
                most = count > most ? count : most;
            }
        }
    }
    return most;
}

/* Runs one instruction of one warp, both chosen at random. */
static void check_access(Random *random, const Swizzle *swizzle, const Layout *layout,
                         const SharedAccess *access) {
    const Bits *all = &swizzle->bits;
    int size = swizzle->element_bytes, bytes = size << access->moved.count;
    int width = access->form == SHARED_VECTOR ? bytes : VECTOR_BYTES;
    assert_in_range(bytes, access->form == SHARED_VECTOR ? 1 : 4, VECTOR_BYTES);
    uint32_t in_threads = thread_part(all, layout, UINT32_MAX),
             moved = register_part(all, &access->moved, UINT32_MAX);
    assert_int_equal(count_ones(moved & ~in_threads), access->moved.count);
    uint32_t run = (uint32_t)random_below(random, 1 << all->count) & ~in_threads & ~moved;
    uint32_t warp = (uint32_t)random_below(random, 32) * LANES, addresses[LANES];
    for (uint32_t lane = 0; lane < LANES; lane++) {
        addresses[lane] =
            offset_of(swizzle, run | thread_part(all, &access->addresses, warp + lane));
        assert_int_equal(addresses[lane] % (uint32_t)width, 0);
    }
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t own = run | thread_part(all, layout, warp + lane);
        for (uint32_t byte = 0; byte < (uint32_t)bytes; byte++) {
            uint32_t element = own | register_part(all, &access->moved, byte / (uint32_t)size);
            assert_int_equal(byte_reached(access->form, addresses, lane, byte),
                             offset_of(swizzle, element) + byte % (uint32_t)size);
        }
    }
    int lanes = access->form == SHARED_VECTOR ? LANES : bytes / 4 * 8;
    assert_int_equal(access->conflicts, count_passes(addresses, lanes, width));
}

TEST(any_two_layouts_meet_rightly_in_shared_memory) {
    Random random = {5};
    int forms[3] = {0}, conflicted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Tile tile = random_tile(&random);
        Layout layouts[3]; /* the swizzle is not made for the third */
        for (int i = 0; i < 3; i++)
            layouts[i] = random_layout(&random, &tile);
        int size = 1 << random_below(&random, 4);
        Bits vector = register_bits(&tile.table, &layouts[0], ~(AxisSet)0);
        Bits together = register_bits(&tile.table, &layouts[1], (AxisSet)random_below(&random, 8));
        while (size << vector.count > VECTOR_BYTES)
            vector.count--;
        bool copied = trial % 3 == 0;
        Swizzle swizzle =
            choose_swizzle(&tile.bits, size, &layouts[0], &layouts[1], copied ? &vector : NULL);
        check_placement(&swizzle, &tile.bits);
        for (int i = 0; i < 3; i++) {
            SharedAccess write = plan_shared_write(&swizzle, &layouts[i]);
            SharedAccess read = plan_shared_read(&swizzle, &layouts[i], &together);
            check_access(&random, &swizzle, &layouts[i], &write);
            check_access(&random, &swizzle, &layouts[i], &read);
            assert_true(i || !copied || bits_start_with(&write.moved, &vector));
            forms[read.form]++;
            conflicted += read.conflicts > 1;
        }
    }
    assert_true(forms[SHARED_MATRIX] > 20 && forms[SHARED_MATRIX_TRANSPOSED] > 5 &&
                conflicted > 100);
}

/* ---- The tensor cores' operands ---- */

enum { SIDE, SUMMED }; /* an operand's axes */

static Bits fragment_bits(const char *names) {
    Bits bits = {0};
    for (size_t at = 0; at < strlen(names); at += 3)
        bits_push(&bits, make_bit(names[at] == 'k' ? SUMMED : SIDE, names[at + 1] - '0'));
    return bits;
}

/* A tile that four warps copy in, 16 bytes at a time along `inner`, and then read as fragments. */
static void check_operand(Random *random, const Fragment *fragment, int size,
                          const AxisTable *table, int inner) {
    Bits bits = axis_bits(table, only_axis(inner)), outer = axis_bits(table, only_axis(!inner));
    Bits vector = bits, lanes = fragment_bits(fragment->lanes),
         elements = fragment_bits(fragment->elements);
    vector.count = log2_of((uint64_t)(VECTOR_BYTES / size));
    bits_merge(&bits, &outer);
    Bits spread = bits_without(&bits, &vector);
    Layout writer = {0}, reader = {0};
    layout_fill(&writer, LANE_BITS + 2, &spread);
    layout_fill(&reader, LANE_BITS, &lanes);
    Swizzle swizzle = choose_swizzle(&bits, size, &writer, &reader, &vector);
    check_placement(&swizzle, &bits);
    SharedAccess write = plan_shared_write(&swizzle, &writer),
                 read = plan_shared_read(&swizzle, &reader, &elements);
    check_access(random, &swizzle, &writer, &write);
    check_access(random, &swizzle, &reader, &read);
    assert_int_equal(write.conflicts, 1);
    assert_int_equal(read.conflicts, 1);
    if ((inner == SUMMED && size <= 4) || size == 2) { /* ldmatrix has no f64 */
        assert_int_equal(read.form, inner == SUMMED ? SHARED_MATRIX : SHARED_MATRIX_TRANSPOSED);
        assert_true(bits_start_with(&read.moved, &elements));
    }
}

TEST(every_matrix_instruction_gets_its_operands_without_conflicts) {
    Random random = {6};
    for (int row = 0; row < matrix_instruction_count; row++) {
        const MatrixInstruction *instruction = &matrix_instructions[row];
        const MatrixShape *shape = instruction->shape;
        for (int side = 5; side <= 7; side++) {
            for (int summed = shape->k_bits; side + summed <= MOST_BITS + 1; summed++) {
                AxisTable table = {.count = 2, .bits = {side, summed}};
                for (int inner = SIDE; inner <= SUMMED; inner++) {
                    check_operand(&random, &shape->a, type_bytes(instruction->a), &table, inner);
                    check_operand(&random, &shape->b, type_bytes(instruction->b), &table, inner);
                }
            }
        }
    }
}

/* The hardware XORs the number of a 128-byte line into that of the 16-byte piece within it. */
TEST(the_hardware_swizzle_is_that_of_tma) {
    AxisTable table = {.count = 2, .bits = {5, 7}};
    Bits inner = axis_bits(&table, only_axis(SUMMED)), outer = axis_bits(&table, only_axis(SIDE));
    Bits all = axis_bits(&table, 3);
    for (int size = 1; size <= 4; size *= 2) {
        for (uint32_t span = 32; span <= 128; span *= 2) {
            Swizzle swizzle = in_rows(size, (int)span, &inner, &outer, &all);
            swizzle_like_hardware(&swizzle, (int)span);
            check_placement(&swizzle, &all);
            for (uint32_t number = 0; number < 1U << all.count; number++) {
                uint32_t row = number >> inner.count,
                         byte = (number - (row << inner.count)) * (uint32_t)size;
                uint32_t plain = ((byte / span << outer.count) + row) * span + byte % span;
                assert_int_equal(offset_of(&swizzle, register_part(&swizzle.bits, &all, number)),
                                 plain ^ (plain / 128 % (span / 16) * 16));
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_holds_every_element_equally_often),
        cmocka_unit_test(a_conversion_takes_the_shortest_route_that_has_its_elements),
        cmocka_unit_test(layouts_agree_just_when_each_thread_holds_the_same),
        cmocka_unit_test(filling_a_layout_leaves_no_needless_copies),
        cmocka_unit_test(renumbering_names_the_same_element),
        cmocka_unit_test(any_two_layouts_meet_rightly_in_shared_memory),
        cmocka_unit_test(every_matrix_instruction_gets_its_operands_without_conflicts),
        cmocka_unit_test(the_hardware_swizzle_is_that_of_tma),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
