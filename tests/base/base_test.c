#include "base/map.h"
#include "base/narrow.h"
#include "base/text.h"
#include "base/vec.h"
#include "tests/unit.h"

#include <math.h>

TEST(vectors_and_maps_keep_their_contents_as_they_grow) {
    Arena arena = {0};
    VEC(char *) names = {0};
    Map map = {.arena = &arena};
    for (int i = 0; i < 5000; i++) {
        VEC_PUSH(&arena, &names, string_format(&arena, "name %d", i));
        map_put(&map, VEC_LAST(names), VEC_LAST(names));
    }
    FOR_EACH (char *, name, names)
        assert_ptr_equal(map_get(&map, *name), *name);
    assert_string_equal(names.items[4321], "name 4321");
    assert_null(map_get(&map, "name 5000"));
    arena_release(&arena);
}

typedef struct Work {
    Arena kept;
    size_t bytes;
    int cleanups;
    bool finished;
} Work;

static void count_cleanup(void *work) {
    ((Work *)work)->cleanups++;
}

static void churn(void *context) {
    Work *work = context;
    ArenaCleanup cleanup;
    arena_push_cleanup(&cleanup, count_cleanup, work);
    for (int round = 0; round < 50; round++) {
        Arena arena = {0};
        for (int i = 0; i < 70 + round % 7; i++) {
            char *bytes = arena_alloc(&arena, 3000);
            assert_true(!bytes[0] && memcmp(bytes, bytes + 1, 2999) == 0);
            memset(bytes, 1, 3000);
        }
        arena_release(&arena);
    }
    memset(arena_alloc(&work->kept, work->bytes), 1, 1);
    arena_pop_cleanup(&cleanup);
    work->finished = true;
}

TEST(a_job_ends_at_its_limit_and_released_memory_does_not_count) {
    Work work = {.bytes = 900000};
    assert_true(arena_run(1 << 20, churn, &work));
    assert_true(work.finished && work.cleanups == 1);
    arena_release(&work.kept);
    const size_t limits[] = {1000, 1 << 20, 0}, sizes[] = {1, 2 << 20, SIZE_MAX - 8};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        work = (Work){.bytes = sizes[i]};
        assert_false(arena_run(limits[i], churn, &work));
        assert_true(!work.finished && work.cleanups == 1);
    }
}

TEST(json_strings_are_escaped) {
    Arena arena = {0};
    Text text = {.arena = &arena};
    text_append_json(&text, "a\"b\\c\n");
    assert_string_equal(text_string(&text), "\"a\\\"b\\\\c\\u000a\"");
    arena_release(&arena);
}

TEST(narrow_floats_round_trip_and_ties_go_to_even) {
    const NarrowFormat formats[] = {NARROW_F16, NARROW_BF16, NARROW_E4M3, NARROW_E5M2};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        for (uint32_t bits = 0; isfinite(narrow_decode(formats[i], bits + 1)); bits++) {
            double low = narrow_decode(formats[i], bits);
            double middle = (low + narrow_decode(formats[i], bits + 1)) / 2;
            assert_int_equal(narrow_encode(formats[i], low), bits);
            assert_int_equal(narrow_encode(formats[i], middle), bits + bits % 2);
            assert_int_equal(narrow_encode(formats[i], nextafter(middle, 0)), bits);
            assert_int_equal(narrow_encode(formats[i], nextafter(middle, INFINITY)), bits + 1);
        }
    }
}

TEST(narrow_floats_overflow_as_their_format_says) {
    assert_true(narrow_decode(NARROW_F16, 0x7bff) == 65504);
    assert_int_equal(narrow_encode(NARROW_F16, -65520), 0xfc00);
    assert_true(narrow_decode(NARROW_E4M3, narrow_encode(NARROW_E4M3, 1e9)) == 448);
    assert_true(narrow_decode(NARROW_E5M2, narrow_encode(NARROW_E5M2, INFINITY)) == 57344);
    assert_true(isnan(narrow_decode(NARROW_E4M3, narrow_encode(NARROW_E4M3, NAN))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_and_maps_keep_their_contents_as_they_grow),
        cmocka_unit_test(a_job_ends_at_its_limit_and_released_memory_does_not_count),
        cmocka_unit_test(json_strings_are_escaped),
        cmocka_unit_test(narrow_floats_round_trip_and_ties_go_to_even),
        cmocka_unit_test(narrow_floats_overflow_as_their_format_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
