/* Counting without running: a thread's trace through PTX, and the elements that boxes cover. */
#include "base/text.h"
#include "generator/perf/cover.h"
#include "generator/perf/trace.h"
#include "tests/unit.h"

typedef struct Outcome {
    double marks; /* how often `membar` was reached */
    int64_t steps;
    bool is_uncertain;
} Outcome;

/* `%n` holds the parameter, and `%data` points to the offsets 3, 3 and 10. */
static Outcome follow(const char *body, uint64_t n, int64_t block) {
    static const int32_t offsets[] = {3, 3, 10};
    Arena arena = {0};
    PtxError error;
    const char *text = string_format(&arena,
                                     ".entry e(.param .u32 n, .param .u64 data) {\n"
                                     "ld.param.u32 %%n, [n]; ld.param.u64 %%data, [data];\n"
                                     "mov.u32 %%i, 0; %s ret; }",
                                     body);
    const Cfg *cfg =
        cfg_build(&arena, ptx_read(&arena, text, PTX_LENIENT, &error)->functions.items[0]);
    TracedLaunch launch = {cfg, (const uint64_t[]){n, (uint64_t)1 << TENSOR_SHIFT},
                           .grid = {132, 1, 1}, .threads = 32, .cluster = 1};
    VEC_PUSH(&arena, &launch.tensors, (TracedTensor){0});
    VEC_PUSH(&arena, &launch.tensors, (TracedTensor){(const uint8_t *)offsets, sizeof offsets});
    const Trace *trace = trace_thread(make_tracer(&arena, &launch, false), block, 0);
    Outcome outcome = {0, trace->steps, trace->is_uncertain};
    FOR_EACH (CfgBlock *const, each, cfg->blocks)
        for (int i = (*each)->first; i < (*each)->end; i++)
            if (ptx_is(&cfg->function->instructions.items[i], "membar"))
                outcome.marks += trace->counts[(*each)->index];
    arena_release(&arena);
    return outcome;
}

TEST(long_loops_are_counted_exactly_in_a_few_steps) {
    static const char up[] = "L: membar.gl; add.s32 %i, %i, 64; setp.lt.s32 %p, %i, %n; @%p bra L;";
    static const char down[] = "L: membar.gl; sub.s32 %n, %n, 1; setp.ne.s32 %p, %n, 0; @%p bra L;";
    static const char late[] = "L: setp.lt.s32 %q, %i, 1000; @%q bra S; membar.gl;\n"
                               "S: add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %n; @%p bra L;";
    for (uint64_t n = 1; n < 1 << 30; n = n * 3 / 2 + 1) {
        assert_int_equal(follow(up, n, 0).marks, (n + 63) / 64);
        assert_int_equal(follow(down, n, 0).marks, n);
        assert_int_equal(follow(late, n, 0).marks, n > 1000 ? n - 1000 : 0);
        assert_in_range(follow(late, n, 0).steps, 1, 300);
    }
}

TEST(a_persistent_block_takes_its_own_tiles) {
    static const char tiles[] =
        "mov.u32 %t, %ctaid.x; T: mov.u32 %i, 0;\n"
        "W: mbarrier.try_wait.parity.shared.b64 %w, [%b], 0; @!%w bra W;\n"
        "L: membar.gl; add.s32 %i, %i, 1; setp.le.s32 %p, %i, %t; @%p bra L;\n"
        "add.s32 %t, %t, %nctaid.x; setp.lt.s32 %p, %t, %n; @%p bra T;";
    assert_int_equal(follow(tiles, 300, 5).marks, 6 + 138 + 270);
    assert_int_equal(follow(tiles, 300, 100).marks, 101 + 233);
    assert_false(follow(tiles, 300, 5).is_uncertain);
}

TEST(given_data_steer_and_other_data_are_owned_up_to) {
    static const char loop[] =
        "mad.wide.u32 %a, %n, 4, %data; ld.global.s32 %end, [%a];\n"
        "L: membar.gl; add.s32 %i, %i, 1; setp.lt.s32 %p, %i, %end; @%p bra L;";
    assert_int_equal(follow(loop, 2, 0).marks, 10);
    assert_false(follow(loop, 2, 0).is_uncertain);
    assert_int_equal(follow(loop, 3, 0).marks, 1);
    assert_true(follow(loop, 3, 0).is_uncertain);
}

TEST(boxes_cover_what_a_painted_grid_does) {
    uint32_t seed = 1;
    for (int round = 0; round < 300; round++) {
        Arena arena = {0};
        Cover cover = {1 + round % 3, .seen.arena = &arena};
        bool painted[512] = {0};
        int count = 0;
        for (int box = 0; box < round % 11; box++) {
            Side sides[3] = {{0, 1}, {0, 1}, {0, 1}};
            for (int axis = 0; axis < cover.rank; axis++) {
                seed = seed * 1664525 + 1013904223;
                sides[axis].first = (seed >> 16) % 6;
                sides[axis].end = sides[axis].first + 1 + (seed >> 24) % 3;
            }
            cover_add(&cover, sides);
            for (int cell = 0; cell < 512; cell++) {
                bool is_new = !painted[cell];
                for (int axis = 0; axis < 3; axis++)
                    is_new &= (cell >> 3 * axis & 7) >= sides[axis].first &&
                              (cell >> 3 * axis & 7) < sides[axis].end;
                painted[cell] |= is_new;
                count += is_new;
            }
        }
        assert_int_equal(cover_elements(&cover), count);
        arena_release(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_loops_are_counted_exactly_in_a_few_steps),
        cmocka_unit_test(a_persistent_block_takes_its_own_tiles),
        cmocka_unit_test(given_data_steer_and_other_data_are_owned_up_to),
        cmocka_unit_test(boxes_cover_what_a_painted_grid_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
