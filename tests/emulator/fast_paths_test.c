/* Each fast path gives the bits that its form's own function gives. The test decodes every way of
 * putting some opcodes, types and registers together, and runs those that the decoder accepts. */
#include "tests/unit.h"
#include "verifier/emulator/isa/decoder.h"

static Arena arena;
static VEC(Handler *) seen;

static uint32_t random_word(void) {
    static const uint32_t edges[] = {
        0,          1,          7,          31,         32,         33,         63,
        64,         0x3ff,      0x400,      0x7bff,     0x7c00,     0x7c01,     0x7fffff,
        0x800000,   0x33000000, 0x33000001, 0x387fe000, 0x38800000, 0x3f800000, 0x3f801000,
        0x3f803000, 0x3f808000, 0x3f818000, 0x42fe0000, 0x477fefff, 0x477ff000, 0x7f7fffff,
        0x7f800000, 0x7fc00000, 0x7fffffff};
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    uint32_t word = (uint32_t)(state >> 32), choice = (uint32_t)(state >> 20) % 64;
    return choice < COUNT_OF(edges) ? edges[choice] | (word & 0x80000000 & word << 1) : word;
}

static void compare(const Op *op, int slot_count) {
    Lanes registers[64], before[64];
    Warp warp = {.registers = registers};
    assert_true(slot_count <= COUNT_OF(registers));
    for (int round = 0; round < 300; round++) {
        for (int slot = 0; slot < slot_count; slot++)
            FOR_ALL_LANES (lane)
                before[slot].at[lane] = slot == SLOT_ZERO ? 0 : random_word();
        memcpy(registers, before, (size_t)slot_count * sizeof(Lanes));
        LaneMask mask = round % 2 ? ALL_LANES : random_word() | 1;
        op->run(&warp, op, mask);
        FOR_ALL_LANES (lane) {
            uint64_t x[MAX_SCALAR_INPUTS] = {0}, bits = low_bits(op->out->bits);
            for (int i = 0; i < op->in_count; i++)
                x[i] = read_lane(before, &op->in[i], lane);
            uint64_t wanted =
                mask >> lane & 1 ? op->scalar(op, x) : read_lane(before, op->out, lane);
            uint64_t got = read_lane(registers, op->out, lane);
            bool both_nan =
                op->type == PTX_F64 && got << 1 > 0xffeULL << 52 && wanted << 1 > 0xffeULL << 52;
            if ((got ^ wanted) & bits && !both_nan)
                fail_msg("%s of %llx, %llx, %llx gave %llx, not %llx", op->instruction->name,
                         (unsigned long long)x[0], (unsigned long long)x[1],
                         (unsigned long long)x[2], (unsigned long long)got,
                         (unsigned long long)wanted);
        }
    }
}

static void try_instruction(const char *name, const char *operands) {
    Arena own = {0};
    const char *text = string_format(&own,
                                     ".version 8.8 .target sm_90 .entry k { .reg .pred p<2>; "
                                     ".reg .b16 h<4>; .reg .b32 r<4>; .reg .b64 d<4>; %s %s; }",
                                     name, operands);
    PtxError error;
    Report report;
    Image image = {ptx_read(&own, text, PTX_STRICT, &error), model_named("sm_90"), .target = 90};
    assert_non_null(image.ptx);
    const Program *program = decode_kernel(&own, &image, image.ptx->functions.items[0], &report);
    for (int i = 0; program && program->ops.items[i].scalar; i++) {
        const Op *op = &program->ops.items[i];
        bool is_new = true;
        FOR_EACH (Handler *, handler, seen)
            is_new &= *handler != op->run;
        if (is_new)
            VEC_PUSH(&arena, &seen, op->run);
        if (op->run != seen.items[0])
            compare(op, program->slot_count);
    }
    arena_release(&own);
}

static void try_types(const char *start) {
    static const char *const types[] = {"pred", "s8",  "b16", "u16", "s16", "b32", "u32",
                                        "s32",  "b64", "u64", "s64", "f32", "f64"};
    static const char *const operands[] = {
        "p0, p1",         "p0, p1, p0",     "h0, h1",         "h0, h1, h2",
        "h0, h1, h2, h3", "h0, h1, r2",     "h0, h1, h2, p0", "r0, r1",
        "r0, r1, r2",     "r0, r1, r2, r3", "r0, r1, r2, p0", "r0, r1, r2, r3, 0x1a",
        "r0, {h0, h1}",   "{h0, h1}, r0",   "{r0, r1}, d0",   "d0, {r0, r1}",
        "d0, d1",         "d0, d1, d2",     "d0, d1, d2, d3", "d0, d1, r2",
        "d0, d1, d2, p0", "d0, r1, r2",     "d0, r1, r2, d3", "p0, r1, r2",
        "p0|p1, d1, d2",  "r0, h1",         "r0, d1",         "h0, r1",
        "d0, r1"};
    for (int t = 0; t < COUNT_OF(types) + 2; t++) {
        const char *type = t < COUNT_OF(types) ? types[t] : t % 2 ? "f16" : "bf16";
        for (int o = 0; o < COUNT_OF(operands); o++)
            try_instruction(string_format(&arena, "%s.%s", start, type), operands[o]);
    }
}

TEST(fast_paths_agree_with_their_forms) {
    static const char *const starts[] = {"mov",
                                         "add",
                                         "sub",
                                         "mul",
                                         "mul.lo",
                                         "mad.lo",
                                         "mul.hi",
                                         "mad.hi",
                                         "mul.wide",
                                         "mad.wide",
                                         "neg",
                                         "abs",
                                         "min",
                                         "max",
                                         "min.NaN",
                                         "max.NaN",
                                         "and",
                                         "or",
                                         "xor",
                                         "not",
                                         "lop3",
                                         "shl",
                                         "shr",
                                         "bfe",
                                         "prmt",
                                         "selp",
                                         "fma.rn",
                                         "div.rn",
                                         "div.full",
                                         "ex2.approx.ftz",
                                         "ex2.approx",
                                         "sqrt.rn",
                                         "cvt.rni.f32",
                                         "shf.l.wrap",
                                         "shf.r.wrap",
                                         "rcp.approx.ftz",
                                         "setp.lt",
                                         "setp.ge",
                                         "setp.ne",
                                         "setp.leu",
                                         "setp.nan",
                                         "cvt.u16",
                                         "cvt.u32",
                                         "cvt.s32",
                                         "cvt.u64",
                                         "cvt.s64",
                                         "cvt.f32",
                                         "cvt.rn.f32",
                                         "cvt.rn.f16",
                                         "cvt.rn.bf16",
                                         "cvt.rn.f16x2",
                                         "cvt.rn.bf16x2",
                                         "rsqrt.approx.ftz"};
    try_instruction("sad.u32",
                    "r0, r1, r2, r3"); /* which has none, so the general handler is first */
    for (int i = 0; i < COUNT_OF(starts); i++)
        try_types(starts[i]);
    assert_int_equal(seen.count - 1, fast_path_count);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fast_paths_agree_with_their_forms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
