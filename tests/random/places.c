/* Axes, tensors, and the subscripts that join them. */
#include "tests/random/writer.h"

/* These keep a case to a few milliseconds, and its tiles within a block's registers. */
enum { MOST_VOLUME = 4096, MOST_ITERATIONS = 30000, MOST_STEPS = 400 };

const char *const dim_names[DIM_COUNT] = {"M", "N", "K", "L"};

ScalarType any_type(Writer *writer) {
    static const ScalarType common[] = {TYPE_F32, TYPE_I32, TYPE_F16, TYPE_F32, TYPE_BF16};
    return tape_chance(writer->tape, 2) ? (ScalarType)tape_choose(writer->tape, TYPE_COUNT)
                                        : PICK(writer, common);
}

ScalarType unpacked(ScalarType type) {
    return type != TYPE_COUNT && type_is_packed(type) ? type_promoted(type) : type;
}

const char *element_name(ScalarType type) {
    return type == TYPE_COUNT ? "item" : type_name(type);
}

const char *new_name(Writer *writer, const char *stem) {
    return FORMAT(writer, "%s%d", stem, ++writer->names);
}

/* ---- Axes ---- */

static const char *loaded_end(Writer *writer, Scope scope, const char *extent) {
    scope.tiles = 0;
    scope.depth = 0;
    Term end = integer_term(writer, scope);
    return FORMAT(writer, "i64(%s) %% (%s + 1)", end.text, extent);
}

/* About as long as the extent, by way of floats. None comes near a tie. */
static const char *real_end(Writer *writer, const char *extent) {
    static const char *const forms[] = {"i64(ceil(%s * 0.75 + 0.1))",
                                        "i64(floor(%s * 1.25 + 0.1))",
                                        "i64(round(%s / 1.5))",
                                        "i32(f16(%s))",
                                        "i64(bf16(%s))",
                                        "u8(e4m3(%s))",
                                        "i64(f64(%s) * 0.75 + 0.1)",
                                        "i64(divide(%s + 0.2, 1.5))",
                                        "i16(%s)"};
    return FORMAT(writer, PICK(writer, forms), extent);
}

/* A range near an end of i32 or i64: as long as the extent, or empty by a distance that wraps. */
static const char *far_range(Writer *writer, RandomAxis *axis, bool grid) {
    static const char *const starts[] = {"FAR",
                                         "2147483640",
                                         "(-2147483650)",
                                         "(-9223372036854775807 - 1)",
                                         "lowest",
                                         "(highest - %s)",
                                         "(9223372036854775807 - %s)"};
    static const char *const empty[] = {"5..min(%s, lowest)", "highest..%s", "highest - %s..lowest",
                                        "%s..min(16, lowest + 1)", "max(highest, %s)..-FAR"};
    if (!grid && tape_chance(writer->tape, 3))
        return FORMAT(writer, PICK(writer, empty), axis->extent);
    const char *start = FORMAT(writer, PICK(writer, starts), axis->extent);
    if (grid && strstr(start, "est"))
        start = "FAR"; /* A grid takes no scalars. */
    axis->index = FORMAT(writer, "(%s - %s)", axis->name, start);
    return FORMAT(writer, "%s..%s + %s", start, start, axis->extent);
}

static const char *range(Writer *writer, const Scope *scope, RandomAxis *axis, bool grid) {
    static const char *const starts[] = {"1", "8", "-2", "3", "16"};
    const char *extent = axis->extent;
    if (writer->focused && !strays(writer, 4))
        return extent;
    int kind = tape_choose(writer->tape, grid ? 12 : 16);
    if (kind == 8 && !tape_chance(writer->tape, 2))
        return grid && !tape_chance(writer->tape, 3) ? real_end(writer, extent)
                                                     : far_range(writer, axis, grid);
    if (kind == 9)
        return FORMAT(writer, "%s..%s", PICK(writer, starts), extent);
    if (kind == 7 && tape_chance(writer->tape, 4))
        return FORMAT(writer, "%s + SMS %% 3", extent);
    if (kind == 10 || kind == 11)
        return FORMAT(writer, kind == 10 ? "%s + 2" : "%s - 1", extent);
    if (kind == 12 || kind == 13)
        return loaded_end(writer, *scope, extent);
    if (kind == 14)
        return FORMAT(writer, "%s..%s", loaded_end(writer, *scope, extent), extent);
    if (kind == 15 && scope->axis_count) {
        const RandomAxis *outer = &scope->axes[tape_choose(writer->tape, scope->axis_count)];
        return FORMAT(writer, outer->tile ? "min(last(%s) + 1, %s)" : "min(%s, %s)", outer->name,
                      extent);
    }
    return extent;
}

const char *add_axis(Writer *writer, Scope *scope, bool tiled, bool grid) {
    static const int tiles[] = {4, 16, 32, 8, 1, 2, 64, 128, 256}, lengths[] = {3, 4, 8, 16, 5, 32};
    static const int product_tiles[] = {16, 32, 16, 32, 64, 8},
                     large_tiles[] = {64, 128, 128, 32, 64};
    int dim = (scope->axis_count + tape_choose(writer->tape, DIM_COUNT + 1)) % (DIM_COUNT + 1);
    dim = (writer->large || writer->focused) && tiled ? dim % DIM_COUNT : dim;
    int length = dim < DIM_COUNT ? writer->dims[dim] + 2 : PICK(writer, lengths);
    bool wide = writer->products && scope->tile_count < 3;
    int64_t most = (int64_t)MOST_ITERATIONS * (!wide ? 1 : writer->large ? 128 : 16);
    if (scope->iterations * length > most ||
        (!tiled && (length > (writer->large ? 6 : 24) || scope->steps * length > MOST_STEPS))) {
        dim = DIM_COUNT;
        length = scope->iterations > MOST_ITERATIONS ? 1 : 2 + length % 2;
    }
    RandomAxis axis = {.extent = dim < DIM_COUNT ? dim_names[dim] : FORMAT(writer, "%d", length)};
    if (tiled && dim < DIM_COUNT && writer->cluster <= 2 &&
        scope->iterations * length * 3 <= most && tape_chance(writer->tape, 8)) {
        axis.extent = FORMAT(writer, "(%s * THREE)", axis.extent);
        length *= 3;
    }
    /* Clusters are used only where the blocks along the first axis come out even. */
    bool clustered = grid && tiled && !scope->axis_count && !writer->pass && writer->cluster > 1;
    axis.extent = clustered ? "TALL" : axis.extent;
    axis.index = axis.name = new_name(writer, "a");
    const char *text = clustered ? axis.extent : range(writer, scope, &axis, grid);
    if (tiled) {
        axis.tile = !wide           ? PICK(writer, tiles)
                    : writer->large ? PICK(writer, large_tiles)
                                    : PICK(writer, product_tiles);
        /* A step costs the emulator a whole block's time, however small its tile is. */
        while (axis.tile < length &&
               scope->steps * (length / axis.tile) > (grid ? MOST_STEPS / 4 : MOST_STEPS))
            axis.tile *= 2;
        axis.tile = clustered ? CLUSTERED_TILE : axis.tile;
        int64_t room = (int64_t)MOST_VOLUME * (!wide ? 1 : writer->large ? 256 : 16);
        while (axis.tile > 1 && scope->volume * axis.tile > room)
            axis.tile /= 2;
        VEC_PUSH(writer->arena, &writer->tiled, axis);
        text = FORMAT(
            writer, "%s by %s", text,
            two_ways(writer, FORMAT(writer, "T%s", axis.name), FORMAT(writer, "%d", axis.tile)));
        scope->tiles |= 1U << scope->axis_count;
        scope->volume *= axis.tile;
        scope->tile_count++;
    }
    scope->steps *= tiled ? (length + axis.tile - 1) / axis.tile : length;
    scope->iterations *= length > axis.tile ? length : axis.tile;
    scope->axes[scope->axis_count++] = axis;
    writer->progress.axes++;
    return text;
}

AxisSet some_tiles(Writer *writer, const Scope *scope) {
    AxisSet set = 0;
    int64_t volume = 1;
    for (int i = 0; i < scope->axis_count; i++) {
        if (!(scope->tiles >> i & 1) || tape_chance(writer->tape, writer->large ? 16 : 5) ||
            volume * scope->axes[i].tile > (writer->large ? 4 : 1) * MOST_VOLUME)
            continue;
        set |= 1U << i;
        volume *= scope->axes[i].tile;
    }
    return set;
}

int shuffled_axes(Writer *writer, const Scope *scope, AxisSet set, const RandomAxis **axes) {
    int count = 0;
    for (int i = 0; i < scope->axis_count; i++) {
        if (!(set >> i & 1))
            continue;
        int place = count - tape_choose(writer->tape, count + 1);
        axes[count] = &scope->axes[i];
        axes[count++] = axes[place];
        axes[place] = &scope->axes[i];
    }
    return count;
}

/* ---- Tensors ---- */

RandomTensor *add_tensor(Writer *writer, const char *kind, ScalarType type) {
    RandomTensor *tensor = NEW(writer->arena, RandomTensor);
    *tensor = (RandomTensor){new_name(writer, strcmp(kind, "in") == 0 ? "x" : "y"),
                             kind,
                             type,
                             .strides = "",
                             .pass = writer->pass,
                             .read_in = writer->pass};
    writer->has_record = writer->has_record || type == TYPE_COUNT;
    VEC_PUSH(writer->arena, &writer->tensors, tensor);
    return tensor;
}

RandomTensor *new_input(Writer *writer, ScalarType type) {
    return add_tensor(writer, "in", type);
}

void choose_strides(Writer *writer, RandomTensor *tensor) {
    static const char *const paddings[] = {"8", "1", "PAD", "4"};
    if (!tape_chance(writer->tape, writer->focused ? 12 : 5) || tensor->rank > 3)
        return;
    if (unpacked(tensor->type) != tensor->type) {
        if (tensor->rank == 2)
            tensor->strides = FORMAT(writer, " strides [2 * (%s + %s), 1]", tensor->extents[1],
                                     PICK(writer, paddings));
        return;
    }
    const char *strides[MOST_RANK], *stride = tape_chance(writer->tape, 5) ? "2" : "1";
    bool backwards = tape_chance(writer->tape, 3);
    for (int i = 0; i < tensor->rank; i++) {
        int dimension = backwards ? i : tensor->rank - 1 - i;
        strides[dimension] = stride;
        stride = FORMAT(writer, "%s * (%s + %s)", stride, tensor->extents[dimension],
                        PICK(writer, paddings));
    }
    if (strcmp(tensor->kind, "in") == 0 && tape_chance(writer->tape, 5))
        strides[0] = "0";
    Text text = {.arena = writer->arena};
    for (int i = 0; i < tensor->rank; i++)
        text_printf(&text, "%s%s", i ? ", " : " strides [", strides[i]);
    tensor->strides = FORMAT(writer, "%s]", text.data);
}

static bool may_alias(const Writer *writer, const RandomTensor *tensor, const RandomTensor *input) {
    bool alike = strcmp(input->kind, "in") == 0 && input->rank == tensor->rank &&
                 !input->optional && !input->table &&
                 strcmp(input->strides, tensor->strides) == 0 &&
                 (input->type == TYPE_COUNT || tensor->type == TYPE_COUNT
                      ? input->type == tensor->type
                      : type_bits(input->type) == type_bits(tensor->type));
    for (int i = 0; alike && i < tensor->rank; i++)
        alike = strcmp(input->extents[i], tensor->extents[i]) == 0;
    FOR_EACH (RandomTensor *const, other, writer->tensors)
        alike = alike && (*other)->aliases != input;
    return alike;
}

void choose_alias(Writer *writer, const Scope *scope, RandomTensor *tensor, const char *own) {
    FOR_EACH (RandomTensor *, item, writer->tensors) {
        RandomTensor *input = *item;
        bool safe = !scope->grid_rank || input->read_in != writer->pass ||
                    (own && input->read_at && strcmp(own, input->read_at) == 0);
        if (tensor->aliases || !safe || input->owned || !may_alias(writer, tensor, input) ||
            tape_chance(writer->tape, 4))
            continue;
        tensor->aliases = input;
        input->read_in = writer->pass;
        input->sealed = scope->grid_rank > 0;
    }
}

/* ---- Subscripts ---- */

const RandomAxis *any_axis(Writer *writer, const Scope *scope) {
    int index = tape_choose(writer->tape, scope->axis_count + 1);
    for (; index < scope->axis_count; index++)
        if (!scope->axes[index].tile || scope->tiles >> index & 1)
            return &scope->axes[index];
    return NULL;
}

const char *index_term(Writer *writer, const Scope *scope, int depth) {
    static const char *const numbers[] = {"1",     "2",  "4",     "8",         "16", "3",
                                          "-1",    "-8", "THREE", "PAD",       "N",  "K",
                                          "count", "32", "FAR",   "2147483647"};
    static const char *const forms[] = {
        "(%s + %s)",       "(%s - %s)",      "(%s * %s)",     "(%s / %s)",      "(%s %% %s)",
        "min(%s, %s)",     "max(%s, %s)",    "(%s & %s)",     "(%s + %s)",      "ceil_div(%s, %s)",
        "(%s >> %s)",      "(%s << %s)",     "(%s | %s)",     "(i32(%s) * %s)", "(u32(%s) / %s)",
        "(i16(%s) ^ %s)",  "(abs(%s) - %s)", "(u8(%s) + %s)", "i32(%s < %s)",   "(~i32(%s) %% %s)",
        "(u64(%s) >> %s)", "(-%s + %s)"};
    int start = writer->tape->made.count, kind = tape_choose(writer->tape, 4);
    const char *text;
    if (kind && depth >= 0) {
        const char *a = index_term(writer, scope, depth - 1);
        const char *b = kind == 3 ? index_term(writer, scope, depth - 1) : PICK(writer, numbers);
        text = FORMAT(writer, PICK(writer, forms), a, *b == '-' ? FORMAT(writer, "i64(%s)", b) : b);
    } else {
        const RandomAxis *axis = any_axis(writer, scope);
        text = axis ? axis->name : PICK(writer, dim_names);
    }
    tape_close_span(writer->tape, start);
    return text;
}

/* A cast says that a subscript may be outside on purpose. */
const char *subscript(Writer *writer, Scope scope, const RandomAxis *axis) {
    static const char *const changes[] = {"+ 1", "- 1", "/ 2", "* 2", "% 3", "+ 8",
                                          "- 8", "^ 1", "/ 8", "+ M", "% N", "/ PAD"};
    int kind = writer->large && axis && tape_choose(writer->tape, 3) < 2
                   ? 0
                   : tape_choose(writer->tape, 24);
    if (axis && (kind < 16 || (writer->focused && !strays(writer, 6))))
        return axis->index;
    if (kind == 16 || (writer->indices && kind > 16)) {
        const char *index = index_term(writer, &scope, 1 + writer->indices);
        return FORMAT(writer, "i64(%s%s%s)", axis ? axis->index : "", axis ? " + " : "", index);
    }
    if (axis && kind < 21)
        return FORMAT(writer, "i64(%s %s)", axis->index, PICK(writer, changes));
    if (axis && kind == 21)
        return FORMAT(writer, "i64(%s - 1 - %s)", axis->extent, axis->index);
    if (!axis && (kind < 8 || scope.depth < 0))
        return FORMAT(writer, "i64(%d)", kind % 3);
    if (axis && scope.depth < 0)
        return axis->index;
    scope.depth = scope.depth > 0 && kind % 2 ? 0 : -1;
    Term index = integer_term(writer, scope);
    if (!axis)
        return FORMAT(writer, "%s %% 7", index.text);
    return FORMAT(writer, "(%s + i64(%s)) %% (%s + 1)", axis->index, index.text, axis->extent);
}

Term select_field(Writer *writer, Scope scope, const RandomTensor *tensor, const char *access) {
    if (tensor->type != TYPE_COUNT)
        return (Term){access, tensor->type};
    int field = tape_choose(writer->tape, FIELD_COUNT);
    const char *text = FORMAT(writer, "%s.m%d", access, field);
    if (strcmp(tensor->kind, "in") != 0 && type_is_packed(writer->fields[field]))
        return (Term){FORMAT(writer, "%s.m0", access), writer->fields[0]};
    if (field == 1) {
        const RandomAxis *axis = any_axis(writer, &scope);
        text = FORMAT(writer, "%s[%s]", text, subscript(writer, scope, axis));
    }
    return (Term){text, writer->fields[field]};
}

const char *owned_access(Writer *writer, Scope scope, const RandomTensor *tensor,
                         const RandomAxis *last) {
    Text text = {.arena = writer->arena};
    text_printf(&text, "%s[", tensor->name);
    for (int i = 0; i < scope.grid_rank; i++) {
        bool bare = !scope.axes[i].tile || scope.tiles >> i & 1;
        text_printf(&text, bare ? "%s, " : "first(%s), ", scope.axes[i].name);
    }
    return FORMAT(writer, "%s%s]", text.data, subscript(writer, scope, last));
}

Term load_along(Writer *writer, Scope scope, AxisSet axes, ScalarType type) {
    const RandomAxis *order[MOST_AXES] = {NULL};
    int count = shuffled_axes(writer, &scope, axes, order);
    RandomTensor *tensor = new_input(writer, type);
    Text text = {.arena = writer->arena};
    scope.tiles &= axes;
    for (int i = 0; i < count || i == 0; i++) {
        tensor->extents[i] = order[i] ? order[i]->extent : "5";
        text_printf(&text, "%s%s", i ? ", " : "", subscript(writer, scope, order[i]));
    }
    tensor->rank = count ? count : 1; /* only now may another load take it */
    tensor->read_at = text.data;
    choose_strides(writer, tensor);
    tensor->optional = strays(writer, writer->focused ? 40 : 16);
    tensor->table = strays(writer, writer->focused ? 40 : 20);
    const char *subscripts = text.data;
    if (tensor->table) {
        Scope scalar = scope;
        scalar.tiles = 0;
        subscripts = FORMAT(writer, "%s, %s", subscript(writer, scalar, any_axis(writer, &scalar)),
                            subscripts);
    }
    return select_field(writer, scope, tensor, element_of(writer, tensor, subscripts));
}

/* From an input, from what an earlier pass wrote, or from this block's own part of a tensor. */
static Term load_again(Writer *writer, Scope scope, RandomTensor *tensor) {
    if (strcmp(tensor->kind, "out") == 0)
        tensor->kind = "inout";
    if (tensor->owned && tensor->pass == writer->pass) {
        const RandomAxis *last = any_axis(writer, &scope);
        return select_field(writer, scope, tensor, owned_access(writer, scope, tensor, last));
    }
    Text text = {.arena = writer->arena};
    tensor->read_in = writer->pass;
    tensor->read_at = NULL;
    tensor->sealed = false;
    for (int i = 0; i < tensor->rank; i++) {
        const RandomAxis *axis = any_axis(writer, &scope);
        text_printf(&text, "%s%s", i ? ", " : "", subscript(writer, scope, axis));
    }
    return select_field(writer, scope, tensor, element_of(writer, tensor, text.data));
}

Term any_load(Writer *writer, Scope scope) {
    if (writer->shared && tape_chance(writer->tape, 3))
        return load_shared(writer, scope);
    bool again = tape_chance(writer->tape, 2);
    int count = writer->tensors.count,
        start = again && count ? tape_choose(writer->tape, count) : count;
    for (int i = start; i < count; i++) {
        RandomTensor *tensor = writer->tensors.items[i];
        bool settled = strcmp(tensor->kind, "in") == 0 || tensor->pass < writer->pass;
        bool sealed = tensor->sealed && tensor->read_in == writer->pass;
        if ((tensor->optional || tensor->table) && tape_chance(writer->tape, 3))
            return (Term){FORMAT(writer, tensor->table ? "given(%s[i64(M %% 4)])" : "given(%s)",
                                 tensor->name),
                          TYPE_BOOL};
        if (tensor->rank && !sealed && !tensor->table &&
            (tensor->owned ? !scope.is_off_grid : settled))
            return load_again(writer, scope, tensor);
    }
    AxisSet axes = some_tiles(writer, &scope);
    for (int i = 0; i < scope.axis_count; i++)
        axes |= (AxisSet)(!scope.axes[i].tile && tape_choose(writer->tape, 3)) << i;
    ScalarType type = tape_chance(writer->tape, 10) ? TYPE_COUNT : any_type(writer);
    return load_along(writer, scope, axes, type);
}
