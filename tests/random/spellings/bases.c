/* The kernels that are rewritten, each in the spelling that its author would try first. */
#include "tests/random/spellings/spellings.h"

#define PICK(array) ((array)[tape_choose(tape, COUNT_OF(array))])
#define FORMAT(...) string_format(tape->arena, __VA_ARGS__)

static void add_tensor(Spelling *base, DenseTensor tensor) {
    VEC_PUSH(base->arena, &base->tensors, tensor);
}

static void set_body(Spelling *base, const char *text) {
    base->body = parse_lines(base->arena, text);
    base->reference = parse_lines(base->arena, text);
}

/* ---- GEMM ---- */

/* One factor: a matrix along `axis` and k, in either order, with a batch or without. */
static const char *matrix(Tape *tape, Spelling *base, const char *axis, const char *type,
                          bool batched) {
    const char *name = FORMAT("%s%d", *axis == 'm' ? "a" : "b", base->tensors.count / 2);
    bool transposed = type_bytes(type_find(type)) == 2 && tape_chance(tape, 3);
    DenseTensor tensor = {name, "in", type, {"Z"}};
    tensor.extents[batched + transposed] = *axis == 'm' ? "M" : "N";
    tensor.extents[batched + !transposed] = "K";
    add_tensor(base, tensor);
    return FORMAT("%s[%s%s, %s]", name, batched ? "z, " : "", transposed ? "k" : axis,
                  transposed ? axis : "k");
}

static const char *epilogue(Tape *tape, Spelling *base, const char *sum) {
    static const char *const forms[] = {"%s",
                                        "alpha * %s",
                                        "-%s",
                                        "%s + bias[n]",
                                        "bias[n] - %s",
                                        "max(0.125 * %s + bias[n], 0)",
                                        "%s * scale[m] * bias[n]",
                                        "where(n <= m, %s, 0)",
                                        "alpha * %s + 0.5 * residual[m, n]"};
    const char *form = PICK(forms);
    if (strstr(form, "bias"))
        add_tensor(base, (DenseTensor){"bias", "in", "f32", {"N"}});
    if (strstr(form, "scale"))
        add_tensor(base, (DenseTensor){"scale", "in", "f32", {"M"}});
    if (strstr(form, "residual"))
        add_tensor(base, (DenseTensor){"residual", "in", "f16", {"M", "N"}});
    return FORMAT(form, sum);
}

static void gemm(Tape *tape, Spelling *base) {
    static const struct {
        const char *a, *b, *product;
    } kinds[] = {{"f16", "f16", "%s * %s"},    {"bf16", "bf16", "%s * %s"},
                 {"f16", "f16", "%s * %s"},    {"i8", "i8", "%s * %s"},
                 {"e4m3", "e4m3", "%s * %s"},  {"f32", "f32", "tf32(%s) * tf32(%s)"},
                 {"f16", "i8", "%s * f16(%s)"}};
    static const struct {
        int m, n, warps;
    } tiles[] = {{64, 64, 4}, {128, 64, 4}, {64, 128, 4}, {128, 128, 8}, {128, 256, 8}};
    static const char *const outputs[] = {"f16", "f32", "bf16"};
    int kind = tape_choose(tape, COUNT_OF(kinds)), tile = tape_choose(tape, COUNT_OF(tiles));
    bool batched = tape_chance(tape, 5), integer = strcmp(kinds[kind].a, "i8") == 0;
    int terms = tiles[tile].n < 128 && tape_chance(tape, 4) ? 2 : 1;
    const char *sum = "";
    for (int i = 0; i < terms; i++) {
        const char *a = matrix(tape, base, "m", kinds[kind].a, batched);
        const char *b = matrix(tape, base, "n", kinds[kind].b, batched);
        sum = FORMAT("%s%s%s", sum, i ? " + " : "", FORMAT(kinds[kind].product, a, b));
    }
    sum = FORMAT(integer ? "f32(sum[k in K by BK](%s))" : "sum[k in K by BK](%s)", sum);
    set_body(base, FORMAT("- c[%sm, n] = %s\n", batched ? "z, " : "", epilogue(tape, base, sum)));
    DenseTensor output = {"c", "out", integer ? "f32" : PICK(outputs), {"Z"}};
    output.extents[batched] = "M";
    output.extents[batched + 1] = "N";
    add_tensor(base, output);
    int depth = 64 / type_bytes(type_find(kinds[kind].a)), stages = 3 - tape_choose(tape, 2);
    base->zero = integer ? "i32(0)" : "0.0";
    base->scalars = "  M, N, K, Z: dim\n  alpha: f32\n";
    base->space = FORMAT("grid: {m: M by BM, n: N by BN%s}\n", batched ? ", z: Z" : "");
    base->rest = FORMAT("tiles: {BM: %d, BN: %d, BK: %d}\n"
                        "schedules:\n"
                        "  - {target: sm_90a, BK: %d, warps: %d, stages: %d}\n"
                        "  - {warps: %d, stages: %d}\n"
                        "tests:\n"
                        "  - {M: 80, N: 48, K: %d, Z: 2, alpha: -0.75}\n",
                        tiles[tile].m, tiles[tile].n, depth, 2 * depth, tiles[tile].warps, stages,
                        tiles[tile].warps, stages, 4 * depth + 16);
}

/* ---- Attention ---- */

/* A tensor along a sequence, with its heads inside or outside that. */
static const char *sequence(Tape *tape, Spelling *base, DenseTensor tensor, const char *position,
                            bool heads_outside) {
    tensor.extents[0] = "B";
    tensor.extents[1 + heads_outside] = "S";
    tensor.extents[2 - heads_outside] = "H";
    add_tensor(base, tensor);
    return FORMAT(heads_outside ? "%s[b, h, %s, d]" : "%s[b, %s, h, d]", tensor.name, position);
}

static const char *cache(Tape *tape, Spelling *base, DenseTensor tensor, int layout) {
    if (layout < 4)
        return sequence(tape, base, tensor, "n", layout % 2);
    tensor.extents[0] = "S";
    tensor.extents[1] = "128";
    tensor.extents[2] = "H";
    add_tensor(base, tensor);
    return FORMAT("%s[pages[b, n / 128], n %% 128, h, d]", tensor.name);
}

/* The statements of one iteration of an online softmax. Each starts a line with `start`. */
static const char *softmax(Tape *tape, const char *start, const char *mask, const char *scores,
                           const char *weighted) {
    static const struct {
        const char *scores, *peak, *weights, *exp;
    } kinds[] = {{"%s", "scale * 1.442695 * max[n](s[m, n])", "scale * 1.442695 * s[m, n]", "exp2"},
                 {"%s * scale", "max[n](s[m, n])", "s[m, n]", "exp"},
                 {"0.125 * %s", "max[n](s[m, n])", "s[m, n]", "exp2"}};
    int kind = tape_choose(tape, COUNT_OF(kinds));
    const char *lines[] = {
        FORMAT("s[m, n] = %s", FORMAT(mask, FORMAT(kinds[kind].scores, scores))),
        FORMAT("peak[m] = max(top[m], %s)", kinds[kind].peak),
        FORMAT("p[m, n] = %s(%s - peak[m])", kinds[kind].exp, kinds[kind].weights),
        FORMAT("fade[m] = %s(top[m] - peak[m])", kinds[kind].exp),
        "total[m] = total[m] * fade[m] + sum[n](p[m, n])",
        FORMAT("acc[m, d] = acc[m, d] * fade[m] + %s", weighted),
        "top[m] = peak[m]"};
    const char *text = "";
    for (int i = 0; i < COUNT_OF(lines); i++)
        text = FORMAT("%s%s%s\n", text, start, lines[i]);
    return text;
}

static void attention(Tape *tape, Spelling *base) {
    static const struct {
        const char *range, *mask, *lowest;
    } masks[] = {{"S", "%s", "-inf"},
                 {"min(S, last(m) + 1)", "where(n <= m, %s, -inf)", "-inf"},
                 {"min(S, last(m) + 1)", "where(n < m + 1, %s, -inf)", "-inf"},
                 {"max(0, first(m) - W)..min(S, last(m) + 1)",
                  "where(n <= m and n + W >= m, %s, -inf)", "-1e30"}};
    const char *type = tape_chance(tape, 3) ? "bf16" : "f16";
    const char *width = tape_chance(tape, 2) ? "128" : "64";
    int mask = tape_choose(tape, COUNT_OF(masks)), layout = tape_choose(tape, 5);
    DenseTensor tensor = {"q", "in", type, {[3] = width}};
    const char *query = sequence(tape, base, tensor, "m", layout % 2);
    tensor.name = "keys";
    const char *scores = FORMAT("sum[d](%s * %s)", query, cache(tape, base, tensor, layout));
    tensor.name = "values";
    const char *weighted =
        FORMAT("sum[n](%s(p[m, n]) * %s)", type, cache(tape, base, tensor, layout));
    const char *output =
        sequence(tape, base, (DenseTensor){"o", "out", type, {[3] = width}}, "m", layout % 2);
    if (layout == 4)
        add_tensor(base, (DenseTensor){"pages", "in", "i32", {"B", "S"}});
    bool sparse = mask < 3 && tape_chance(tape, 6);
    if (sparse)
        add_tensor(base, (DenseTensor){"keep", "in", "i32", {"S"}});
    const char *iteration =
        softmax(tape, sparse ? "    - " : "  - ", masks[mask].mask, scores, weighted);
    set_body(base,
             FORMAT("- top[m] = %s\n- total[m] = 0.0\n- acc[m, d] = 0.0\n"
                    "- for: n in %s by BN\n  do:\n%s%s- %s = acc[m, d] * (1 / total[m])\n",
                    masks[mask].lowest, masks[mask].range,
                    sparse ? "  - if: first(n) < 128 or keep[first(n) / 128] > 0\n    then:\n" : "",
                    iteration, output));
    int rows = tape_chance(tape, 2) ? 128 : 64, columns = tape_chance(tape, 2) ? 128 : 64;
    base->zero = "0.0";
    base->scalars = "  B, S, H, W: dim\n  scale: f32\n";
    base->space = FORMAT("grid: {m: S by BM, h: H, b: B}\naxes: {d: %s}\n", width);
    base->rest = FORMAT("tiles: {BM: %d, BN: 64}\n"
                        "require: [scale > 0]\n"
                        "schedules:\n"
                        "  - {target: sm_90a, BN: %d, warps: %d, stages: 2}\n"
                        "  - {warps: %d, stages: 2}\n"
                        "tests:\n"
                        "  - {B: 1, S: 140, H: 2, W: 50, scale: 0.25}\n",
                        rows, columns, rows / 16, rows / 16);
}

Spelling random_base(Tape *tape) {
    Spelling base = {tape->arena, .history.arena = tape->arena};
    (tape_chance(tape, 2) ? attention : gemm)(tape, &base);
    return base;
}
