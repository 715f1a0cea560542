/* The spec round the passes: its params, schedules and cases, and the files, variants and schedules
 * among which its defines and tile sizes are dealt out. A value that is set in one of those leaves
 * a decoy in the place beneath, so that the reference notices if the wrong one wins. */
#include "tests/random/writer.h"

#include <ctype.h>

typedef struct Parts {
    bool includes, has_variants;
    Text files[2];             /* the included file, and the spec's own */
    Text defines[2], tiles[2]; /* of each */
    Text chosen, decoys;       /* what the variant that is run sets, and what another does */
    Text row_tiles;
    const Target *target;
    int required; /* the dim that `require` is about, or -1 */
    bool invariant;
} Parts;

enum { BENEATH, OWN };

static int either_file(Writer *writer, const Parts *parts) {
    return parts->includes && tape_chance(writer->tape, 2) ? BENEATH : OWN;
}

static void add_section(Text *file, const char *key, const Text *lines) {
    if (lines->length)
        text_printf(file, "%s:\n%s", key, lines->data);
}

/* ---- Defines and tile sizes ---- */

static void deal_define(Writer *writer, Parts *parts, const RandomDefine *define) {
    int file = either_file(writer, parts);
    const char *value = define->value;
    if (parts->has_variants && define->decoy && tape_chance(writer->tape, 2)) {
        text_printf(&parts->chosen, "      %s: %s\n", define->head, value);
        text_printf(&parts->decoys, "      %s: %s\n", define->head, value = define->decoy);
    }
    text_printf(&parts->defines[file], "  %s: %s\n", define->head, value);
    if (file == OWN && define->decoy && either_file(writer, parts) == BENEATH)
        text_printf(&parts->defines[BENEATH], "  %s: %s\n", define->head, define->decoy);
}

static void deal_tile(Writer *writer, Parts *parts, const RandomAxis *axis) {
    int file = either_file(writer, parts), kind = tape_choose(writer->tape, 8);
    int size = axis->tile, decoy = size > 1 ? size / 2 : 2;
    if (kind == 7 && parts->has_variants)
        text_printf(&parts->chosen, "      T%s: %d\n", axis->name, size);
    else if (kind == 6)
        text_printf(&parts->row_tiles, "T%s: %d, ", axis->name, size);
    else
        decoy = size;
    text_printf(&parts->tiles[file], "  T%s: %d\n", axis->name, decoy);
    if (file == OWN && either_file(writer, parts) == BENEATH)
        text_printf(&parts->tiles[BENEATH], "  T%s: 1\n", axis->name);
}

/* Gives the number of the variant to run. */
static int write_variants(Writer *writer, Parts *parts) {
    if (!parts->chosen.length)
        return 0;
    Text *file = &parts->files[either_file(writer, parts)];
    const char *chosen = FORMAT(writer, "chosen:\n%s", parts->chosen.data);
    const char *decoy = FORMAT(writer, "decoy:%s%s", parts->decoys.length ? "\n" : " {}\n",
                               text_string(&parts->decoys));
    int place = tape_choose(writer->tape, 2);
    text_printf(file, "variants:\n  - %s    %s", place ? decoy : chosen, place ? chosen : decoy);
    if (!tape_chance(writer->tape, 3))
        return place;
    text_append(file, "  - {one: {}, two: {}, three: {}}\n");
    return 3 * place + tape_choose(writer->tape, 3);
}

/* ---- Params ---- */

static void write_tensors(const Writer *writer, bool scratch, Text *text) {
    FOR_EACH (RandomTensor *const, item, writer->tensors) {
        const RandomTensor *tensor = *item;
        if ((strcmp(tensor->kind, "scratch") == 0) != scratch)
            continue;
        text_printf(text, "  %s: %s%s%s", tensor->name, scratch ? "" : tensor->kind,
                    scratch ? "" : " ", element_name(tensor->type));
        text_append(text, tensor->table ? "[THREE] -> " : "");
        for (int i = 0; i < tensor->rank; i++) {
            bool even = i + 1 == tensor->rank && unpacked(tensor->type) != tensor->type;
            text_printf(text, even ? "%s2 * ceil_div(%s, 2)" : "%s%s", i ? ", " : "[",
                        tensor->extents[i]);
        }
        text_printf(text, "]%s%s%s%s\n", tensor->strides, tensor->aliases ? " aliases " : "",
                    tensor->aliases ? tensor->aliases->name : "",
                    tensor->optional ? " optional" : "");
    }
}

static void write_data(Writer *writer, Parts *parts) {
    Text params = {.arena = writer->arena}, scratch = params;
    if (writer->has_record)
        text_printf(&parts->files[either_file(writer, parts)],
                    "types:\n  item:\n    m0: %s\n    m1: %s[%d]\n    m2: %s\n",
                    type_name(writer->fields[0]), type_name(writer->fields[1]),
                    writer->field_length, type_name(writer->fields[2]));
    write_tensors(writer, false, &params);
    text_append(&params, "  M, N, K, L, PAD, THREE, FAR, TALL: dim\n"
                         "  alpha: f32\n  beta: f64\n  count: i32\n  mask: u32\n"
                         "  lowest, highest: i64\n");
    add_section(&parts->files[either_file(writer, parts)], "params", &params);
    write_tensors(writer, true, &scratch);
    add_section(&parts->files[either_file(writer, parts)], "scratch", &scratch);
}

/* ---- Schedules and cases ---- */

/* Half the time one of the usual values, and otherwise any from `least` to `most`. */
static int any_value(Writer *writer, const int usual[4], int least, int most) {
    return tape_chance(writer->tape, 2) ? least + tape_choose(writer->tape, most - least + 1)
                                        : usual[tape_choose(writer->tape, 4)];
}

/* A modest schedule makes the same choices, so that the rest of the tape keeps its meaning. */
static const char *schedule(Writer *writer, const Parts *parts, bool modest) {
    static const int warps[] = {0, 0, 0, 4, 1, 2, 8, 16, 4, 32},
                     large_warps[] = {0, 4, 8, 4, 0, 4, 8, 16, 0, 4, 2, 32};
    static const char *const engines[] = {"auto", "auto", "auto",   "auto", "auto",
                                          "wmma", "mma",  "direct", "fma",  "wgmma"};
    static const char *const large_engines[] = {"auto", "wgmma", "auto", "tcgen05",
                                                "auto", "auto",  "wmma", "mma"};
    static const char *const flags[] = {"persistent", "fast_fp8"};
    Tape *tape = writer->tape;
    Text text = {.arena = writer->arena};
    text_append(&text, text_string(&parts->row_tiles));
    /* Clusters need TMA, so their schedules keep to the first choices, which suit it. */
    int spared = writer->cluster > 1 ? 5 : 0;
    int block = writer->large ? large_warps[tape_choose(tape, COUNT_OF(large_warps) - spared)]
                              : PICK(writer, warps);
    if (block)
        text_printf(&text, "warps: %d, ", block);
    int stages = tape_chance(tape, 12) ? 1 + tape_choose(tape, 32) : tape_choose(tape, 7) - 2;
    if (stages == 1 || (stages > 1 && !modest))
        text_printf(&text, "stages: %d, ", stages);
    int registers =
        tape_chance(tape, 6) ? any_value(writer, (int[]){128, 24, 255, 32}, 24, 255) : 0;
    if (registers && !modest)
        text_printf(&text, "registers: %d, ", registers);
    if (writer->cluster)
        text_printf(&text, "cluster: %d, ", writer->cluster);
    else if (tape_chance(tape, 12))
        text_printf(&text, "cluster: %d, ", 1 << tape_choose(tape, 5));
    if (tape_chance(tape, 4)) {
        int most = tape_chance(tape, 4) ? 65536 : 9;
        text_printf(&text, "band: %d, ", any_value(writer, (int[]){2, 4, 3, 65536}, 1, most));
    }
    for (int i = 0; i < COUNT_OF(flags); i++) {
        if (tape_chance(tape, 4))
            text_printf(&text, "%s: %s, ", flags[i], tape_chance(tape, 3) ? "false" : "true");
    }
    if (!writer->large && tape_chance(tape, 10))
        text_printf(&text, "pass%d: {warps: %d}, ", writer->pass - 1, 1 << tape_choose(tape, 4));
    const char *engine = writer->large
                             ? large_engines[tape_choose(tape, COUNT_OF(large_engines) - spared)]
                             : PICK(writer, engines);
    if (modest && strcmp(engine, "mma") != 0 && strcmp(engine, "direct") != 0)
        engine = "auto";
    return FORMAT(writer, "%sengine: %s", text_string(&text), engine);
}

static void write_schedules(Writer *writer, Parts *parts, bool modest) {
    static const char *const conditions[] = {
        "when: M <= 16", "when: N % 16 == 0", "when: K <= 32 and K >= 1",
        "when: L == 8",  "when: M >= N",      "target: sm_89, when: K > 8"};
    Text *file = &parts->files[either_file(writer, parts)];
    text_append(file, "schedules:\n");
    if (tape_chance(writer->tape, 3)) {
        const char *condition = PICK(writer, conditions);
        if (tape_chance(writer->tape, 2) || parts->invariant) {
            const Target *other = &targets[tape_choose(writer->tape, target_count)];
            condition = FORMAT(writer, "target: %s",
                               (tape_chance(writer->tape, 2) ? other : parts->target)->name);
        }
        text_printf(file, "  - {%s, %s}\n", condition, schedule(writer, parts, modest));
    }
    /* The parts of a split follow the range's length, which `invariant` may name. */
    const char *const rewrites[] = {"", "", parts->invariant ? "" : ", splits: 3", ", auto: true"};
    const char *keys = schedule(writer, parts, modest);
    text_printf(file, "  - {%s%s}\n", keys, PICK(writer, rewrites));
}

/* Whether a dim does more in some text than end a range. */
static bool computes_with(const char *text, const char *dim) {
    for (const char *at = text; (at = strstr(at, dim)); at++) {
        bool is_word =
            (at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[1]);
        bool ends_range = at - text >= 2 &&
                          (at[-1] == '.' || (at[-1] == ' ' && strchr("n:", at[-2]))) &&
                          (strchr("\n],", at[1]) || !strncmp(at + 1, " by ", 4));
        if (is_word && !ends_range)
            return true;
    }
    return false;
}

static bool is_only_a_length(const Writer *writer, const char *dim) {
    bool computes = computes_with(writer->body.data, dim);
    FOR_EACH (const RandomDefine, define, writer->defines)
        computes |= computes_with(define->value, dim);
    return !computes;
}

/* The order of atomics is not promised. A result may rightly depend on a dim that the body computes
 * with, or by a gather from a local, which may read a position that only the larger size has. The
 * host cannot always tell, as where only the sign of a zero changes. */
static void write_invariant(Writer *writer, Parts *parts) {
    if (!tape_chance(writer->tape, 3) || writer->has_float_atomics || writer->gathers_locals ||
        strstr(writer->body.data, "= atomic"))
        return;
    Text dims = {.arena = writer->arena};
    for (int i = 0; i < DIM_COUNT; i++) {
        if (is_only_a_length(writer, dim_names[i]) && !tape_chance(writer->tape, 3))
            text_printf(&dims, "%s%s", dims.length ? ", " : "", dim_names[i]);
    }
    parts->invariant = dims.length;
    if (parts->invariant)
        text_printf(&parts->files[either_file(writer, parts)], "invariant: [%s]\n", dims.data);
}

static void write_requirement(Writer *writer, Parts *parts) {
    int dim = parts->required = tape_choose(writer->tape, 3 * DIM_COUNT) - 2 * DIM_COUNT;
    if (dim < 0)
        return;
    int size = writer->dims[dim] = (writer->dims[dim] + 3) / 4 * 4;
    text_printf(&parts->files[either_file(writer, parts)],
                "require:\n  - %s %% 4 == 0 and %s >= %d and %s <= %d\n", dim_names[dim],
                dim_names[dim], size / 2, dim_names[dim], (size + 15) / 16 * 16);
}

static void write_cases(Writer *writer, Parts *parts) {
    static const char *const far[] = {"5", "70000", "2147483647", "4294967298"};
    static const char *const alphas[] = {"0.75", "0.3", "-0.6", "1.7", "0.75", "0"};
    Text *file = &parts->files[OWN];
    text_append(file, "tests:\n");
    for (int kind = 0; kind < CASE_COUNT; kind++) {
        int step = kind != CASE_ALIGNED ? 1 : writer->products ? 16 : 8;
        text_append(file, "  - {");
        for (int i = 0; i < DIM_COUNT; i++) {
            int size = (writer->dims[i] + step - 1) / step * step;
            text_printf(file, "%s: %d, ", dim_names[i],
                        kind == CASE_SMALL && i != parts->required ? 2 + size % 7 : size);
        }
        int tall = kind == CASE_SMALL
                       ? 3
                       : CLUSTERED_TILE * writer->cluster - (kind == CASE_RAGGED ? 5 : 0);
        text_printf(file, "PAD: %d, THREE: 3, FAR: %s, TALL: %d, ", kind == CASE_ALIGNED ? 16 : 3,
                    PICK(writer, far), writer->cluster ? tall : 0);
        FOR_EACH (RandomTensor *const, tensor, writer->tensors) {
            if ((*tensor)->optional && tape_chance(writer->tape, 3))
                text_printf(file, "%s: null, ", (*tensor)->name);
        }
        text_printf(file,
                    "alpha: %s, beta: -1.25, count: -3, mask: 4000000000, "
                    "lowest: -9223372036854775807, highest: 9223372036854775807}\n",
                    PICK(writer, alphas));
    }
}

/* ---- The whole ---- */

/* Some may go under `before`, and the last may have a twin that its `when` leaves out. */
static void write_named_passes(Writer *writer, Text *file) {
    const char *passes = spell(writer->arena, writer->body.data, false), *last = passes;
    for (const char *next; (next = strstr(last, "\n  pass"));)
        last = next + 1;
    if (last != passes && tape_chance(writer->tape, 2)) {
        text_printf(file, "before:\n%.*s", (int)(last - passes), passes);
        passes = last;
    }
    text_printf(file, "passes:\n%s", passes);
    if (tape_chance(writer->tape, 8))
        text_printf(file, "    when: f32 != f16\n  twin:\n    when: 2 < 1%s", strchr(last, '\n'));
}

static void write_program(Writer *writer, Parts *parts) {
    int file = either_file(writer, parts);
    write_named_passes(writer, &parts->files[file]);
    if (file == OWN && parts->includes)
        text_append(&parts->files[BENEATH],
                    "grid: {dropped: 1}\nbody: [dropped = 0]\nreference: {body: [dropped = 0]}\n");
    if (!tape_chance(writer->tape, 2))
        return;
    text_append(&parts->files[file], "reference:\n  passes:\n");
    for (const char *line = spell(writer->arena, writer->body.data, true); *line;) {
        int length = (int)strcspn(line, "\n") + 1;
        text_printf(&parts->files[file], "  %.*s", length, line);
        line += length;
    }
}

static const Target *start_writer(Writer *writer, bool large) {
    static const int dims[] = {5, 1, 2, 7, 8, 15, 17, 24, 31, 33, 40, 47, 65, 3, 12, 20, 96, 130};
    static const int field_lengths[] = {6, 16, 32, 12, 13};
    static const int large_dims[] = {64, 8, 40, 72, 100, 128, 136, 200, 17};
    Tape *tape = writer->tape;
    int leaning = large ? 5 : tape_choose(tape, 6);
    writer->products = leaning >= 4;
    writer->large = leaning == 5;
    writer->indices = leaning == 3;
    writer->focused = writer->products && tape_choose(tape, 3);
    const Target *target = &targets[tape_choose(tape, target_count)];
    writer->cluster = writer->large && tape_chance(tape, 3) ? 1 << tape_choose(tape, 5) : 0;
    writer->focused |= writer->cluster > 1;
    if (writer->large && !strays(writer, 5))
        target = target_find(tape_chance(tape, 2) ? "sm_100a" : "sm_90a");
    for (int i = 0; i < DIM_COUNT; i++)
        writer->dims[i] = tape_chance(tape, 40) ? 0
                          : writer->cluster > 2 ? 24 + 8 * tape_choose(tape, 6)
                          : writer->large       ? PICK(writer, large_dims)
                                                : PICK(writer, dims);
    for (int i = 0; i < FIELD_COUNT; i++)
        writer->fields[i] = i == 1 ? any_type(writer) : unpacked(any_type(writer));
    writer->field_length = PICK(writer, field_lengths);
    writer->field_length += type_is_packed(writer->fields[1]) && writer->field_length % 2;
    writer->has_defines = tape_chance(tape, 2);
    return target;
}

RandomSpec write_random_spec(Tape *tape, const Target *target, bool large, bool modest) {
    const Text empty = {.arena = tape->arena};
    Writer writer = {tape->arena, tape, .body = empty};
    RandomSpec spec = {.target = start_writer(&writer, large)};
    spec.target = target ? target : spec.target;
    Parts parts = {.target = spec.target,
                   .files = {empty, empty},
                   .defines = {empty, empty},
                   .tiles = {empty, empty},
                   .chosen = empty,
                   .decoys = empty,
                   .row_tiles = empty};
    parts.includes = tape_chance(tape, 3);
    parts.has_variants = tape_chance(tape, 3);
    text_append(&parts.files[BENEATH], "kernel: beneath\n");
    text_printf(&parts.files[OWN], "kernel: random\n%s",
                parts.includes ? "include: [" INCLUDED_NAME "]\n" : "");
    write_requirement(&writer, &parts);
    write_passes(&writer);
    FOR_EACH (const RandomDefine, define, writer.defines)
        deal_define(&writer, &parts, define);
    FOR_EACH (const RandomAxis, axis, writer.tiled)
        deal_tile(&writer, &parts, axis);
    for (int file = BENEATH; file <= OWN; file++) {
        add_section(&parts.files[file], "define", &parts.defines[file]);
        add_section(&parts.files[file], "tiles", &parts.tiles[file]);
    }
    write_data(&writer, &parts);
    write_program(&writer, &parts);
    spec.variant = write_variants(&writer, &parts);
    write_invariant(&writer, &parts);
    write_schedules(&writer, &parts, modest);
    write_cases(&writer, &parts);
    spec.text = parts.files[OWN].data;
    spec.included = parts.includes ? parts.files[BENEATH].data : NULL;
    return spec;
}
