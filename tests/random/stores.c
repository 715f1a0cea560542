/* Random stores and atomics. */
#include "tests/random/writer.h"

const char *maybe_if(Writer *writer, Scope scope) {
    scope.depth = 1;
    return tape_chance(writer->tape, 6) ? FORMAT(writer, " if %s", condition(writer, scope)) : "";
}

/* With a cast only where the format asks for one. */
static const char *stored_as(Writer *writer, Term value, ScalarType type) {
    bool needs_cast =
        type == TYPE_BOOL ||
        (!type_is_float(type) && (type_is_float(value.type) || strstr(value.text, "where(")));
    return needs_cast ? term_as(writer, value, type) : value.text;
}

const char *compound_sign(Writer *writer, ScalarType type) {
    static const char *const signs[] = {"+=", "=", "+=", "-=", "*=", "/=", "&=", "|=", "^="};
    enum { FOR_FLOATS = 6 };
    if (type == TYPE_BOOL)
        return signs[FOR_FLOATS + tape_choose(writer->tape, COUNT_OF(signs) - FOR_FLOATS)];
    return signs[tape_choose(writer->tape, type_is_float(type) ? FOR_FLOATS : COUNT_OF(signs))];
}

/* ---- Atomics ---- */

static const ScalarType atomic_types[] = {TYPE_F32, TYPE_I32,  TYPE_U64, TYPE_F64,
                                          TYPE_F16, TYPE_BF16, TYPE_U32, TYPE_I64};

/* Now and then a local takes what it finds, and is stored. */
static void write_atomic(Writer *writer, Scope scope, Term target, Term value, const char *test) {
    static const char *const signs[] = {"+=", "+=", "max=", "min=", "&=", "|=", "^="};
    const char *sign =
        signs[tape_choose(writer->tape, type_is_float(target.type) ? 4 : COUNT_OF(signs))];
    writer->has_float_atomics |= type_is_float(target.type);
    const char *text = FORMAT(writer, "atomic %s %s %s%s", target.text, sign,
                              stored_as(writer, value, target.type), test);
    if (!tape_chance(writer->tape, 3)) {
        write_line(writer, &scope, FORMAT(writer, "- %s", text));
        return;
    }
    const RandomLocal *found = new_local(writer, &scope, scope.tiles, target.type);
    write_line(writer, &scope, FORMAT(writer, "- %s = %s", found->text, text));
    store_value(writer, scope, (Term){found->text, found->type});
}

/* ---- New tensors ---- */

/* Whether a value has a reduction in it, or a local that might hold one. */
static bool may_reduce(const char *text) {
    for (const char *at = text; (at = strchr(at, 't')); at++) {
        if (at[1] >= '0' && at[1] <= '9')
            return true;
    }
    return strstr(text, "](") != NULL;
}

/* Each position of every axis in scope gets an element of its own, so that nothing is hidden. */
void store_value(Writer *writer, Scope scope, Term value) {
    int kind = tape_choose(writer->tape, 12);
    bool atomic = kind >= 10, gathers = atomic && !tape_chance(writer->tape, 3);
    ScalarType type = kind < 6 ? value.type : kind < 9 ? any_type(writer) : TYPE_COUNT;
    type = atomic ? PICK(writer, atomic_types) : unpacked(type);
    const RandomAxis *order[MOST_AXES] = {NULL};
    int count = shuffled_axes(writer, &scope, (1U << scope.axis_count) - 1, order);
    RandomTensor shape = {0};
    Text subscripts = {.arena = writer->arena};
    int own_axes = 0;
    for (int i = 0; i < count; i++) {
        if (gathers && tape_chance(writer->tape, 2))
            continue;
        /* Blocks may store to one element, but not each its own part of a reduction. */
        int index = (int)(order[i] - scope.axes);
        bool apart = index < scope.grid_rank && !atomic && may_reduce(value.text);
        const char *text = order[i]->tile && !(scope.tiles >> index & 1)
                               ? FORMAT(writer, "first(%s)", order[i]->name)
                           : apart ? order[i]->index
                                   : subscript(writer, scope, order[i]);
        own_axes += index < scope.grid_rank && text == order[i]->index;
        text_printf(&subscripts, "%s%s", shape.rank ? ", " : "", text);
        shape.extents[shape.rank++] = order[i]->extent;
    }
    const char *test = maybe_if(writer, scope);
    RandomTensor *tensor = add_tensor(writer, atomic ? "inout" : "out", type);
    memcpy((void *)tensor->extents, (const void *)shape.extents, sizeof shape.extents);
    tensor->extents[0] = shape.rank ? shape.extents[0] : "1";
    tensor->rank = shape.rank ? shape.rank : 1;
    choose_strides(writer, tensor);
    choose_alias(writer, &scope, tensor, own_axes == scope.grid_rank ? subscripts.data : NULL);
    tensor->optional = !tensor->aliases && strays(writer, writer->focused ? 40 : 16);
    tensor->table = !tensor->aliases && strays(writer, writer->focused ? 40 : 20);
    const char *access = element_of(writer, tensor,
                                    FORMAT(writer, "%s%s", tensor->table ? "i64(K % 4), " : "",
                                           shape.rank ? subscripts.data : "0"));
    Term target = select_field(writer, scope, tensor, access);
    if (atomic)
        write_atomic(writer, scope, target, value, test);
    else
        write_line(writer, &scope,
                   FORMAT(writer, "- %s = %s%s", target.text, stored_as(writer, value, target.type),
                          test));
}

/* ---- 4-bit elements ---- */

static const ScalarType packed_types[] = {TYPE_U4, TYPE_I4, TYPE_E2M1};
static const char *const even_offsets[] = {"", "", " + 2", " - 4", " + 2 * PAD"};

/* Starts a loop along a new axis, which a store's last subscript may walk. */
static void write_packed_head(Writer *writer, Scope *inner) {
    RandomAxis axis = {new_name(writer, "a"), PICK(writer, dim_names),
                       2 << tape_choose(writer->tape, 7), NULL};
    axis.extent = FORMAT(writer, inner->iterations > 256 ? "min(%s, 7)" : "%s", axis.extent);
    while (axis.tile > 2 && inner->volume * axis.tile > 4096)
        axis.tile /= 2;
    axis.index = axis.name;
    write_line(writer, inner,
               FORMAT(writer, "- for: %s in %s by %d", axis.name, axis.extent, axis.tile));
    write_line(writer, inner, "  do:");
    inner->tiles |= 1U << inner->axis_count;
    inner->axes[inner->axis_count++] = axis;
    inner->volume *= axis.tile;
    inner->iterations *= 64;
    inner->steps *= 8;
    inner->tile_count++;
    inner->indent++;
}

bool has_room_for_packed(const Scope *scope) {
    return scope->axis_count < 4 && scope->volume <= 2048 && scope->iterations <= 4096;
}

void store_packed(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    inner.tiles = some_tiles(writer, scope);
    const char *test = maybe_if(writer, inner);
    write_packed_head(writer, &inner);
    Term value = any_term(writer, inner);
    RandomTensor *tensor = add_tensor(writer, "out", PICK(writer, packed_types));
    Text subscripts = {.arena = writer->arena};
    for (int i = 0; i < inner.axis_count; i++) {
        const RandomAxis *own = &inner.axes[i];
        bool bare = !own->tile || inner.tiles >> i & 1;
        text_printf(&subscripts, bare ? "%s%s" : "%sfirst(%s)", i ? ", " : "",
                    bare ? own->index : own->name);
        tensor->extents[tensor->rank++] = own->extent;
    }
    choose_strides(writer, tensor);
    write_line(writer, &inner,
               FORMAT(writer, "- %s[%s%s] = %s%s", tensor->name, subscripts.data,
                      PICK(writer, even_offsets), stored_as(writer, value, tensor->type), test));
}

/* ---- The block's own ---- */

static RandomTensor *add_owned(Writer *writer, const Scope *scope, const char *kind,
                               ScalarType type) {
    RandomTensor *tensor = add_tensor(writer, kind, type);
    for (; tensor->rank < scope->grid_rank; tensor->rank++)
        tensor->extents[tensor->rank] = scope->axes[tensor->rank].extent;
    tensor->extents[tensor->rank++] = "16";
    tensor->owned = true;
    return tensor;
}

/* A store to the block's own part of a tensor that later statements may load, or store again. */
void store_owned(Writer *writer, Scope *scope) {
    RandomTensor *tensor = NULL;
    FOR_EACH (RandomTensor *, other, writer->tensors)
        tensor = (*other)->owned && (*other)->pass == writer->pass ? *other : tensor;
    if (!tensor) {
        ScalarType type = unpacked(any_type(writer));
        RandomTensor *twin =
            tape_chance(writer->tape, 2) ? add_owned(writer, scope, "in", type) : NULL;
        tensor = add_owned(writer, scope, "inout", type);
        tensor->aliases = twin;
    }
    Scope inner = *scope;
    int last = scope->axis_count > scope->grid_rank ? scope->axis_count - 1 : -1;
    inner.tiles =
        some_tiles(writer, scope) & (((1U << scope->grid_rank) - 1) | (last < 0 ? 0 : 1U << last));
    bool along = last >= 0 && (!scope->axes[last].tile || inner.tiles >> last & 1);
    Term value = any_term(writer, inner);
    const char *access = owned_access(writer, inner, tensor, along ? &scope->axes[last] : NULL);
    const char *sign = tape_chance(writer->tape, 3) ? compound_sign(writer, tensor->type) : "=";
    write_line(writer, scope,
               FORMAT(writer, "- %s %s %s", access, sign, stored_as(writer, value, tensor->type)));
}

/* ---- Shared tensors ---- */

static ScalarType shared_type(Writer *writer) {
    int kind = tape_choose(writer->tape, 8);
    if (kind < 3)
        return PICK(writer, atomic_types);
    return kind < 6 ? any_type(writer) : kind == 6 ? PICK(writer, packed_types) : TYPE_COUNT;
}

/* A whole record of a new input, whose shape is the shared tensor's. */
static const char *load_record(Writer *writer, const RandomTensor *shared, const char *subscripts) {
    RandomTensor *input = new_input(writer, TYPE_COUNT);
    for (; input->rank < shared->rank; input->rank++)
        input->extents[input->rank] = shared->extents[input->rank];
    return FORMAT(writer, "%s[%s]", input->name, subscripts);
}

void start_shared(Writer *writer, const Scope *scope) {
    static const char *const extents[] = {"8", "32", "5", "64", "33", "2"},
                             *const even_extents[] = {"8", "32", "6", "64", "34", "2"},
                             *const short_extents[] = {"8", "4", "5", "3", "7", "2"};
    RandomTensor *tensor = NEW(writer->arena, RandomTensor);
    *tensor = (RandomTensor){new_name(writer, "s"), "shared", .strides = ""};
    tensor->type = shared_type(writer);
    tensor->rank = 1 + tape_chance(writer->tape, 3);
    bool is_record = tensor->type == TYPE_COUNT, packed = unpacked(tensor->type) != tensor->type;
    Scope inner = {.volume = 1024, .iterations = 2048, .steps = 4 * scope->steps};
    Text subscripts = {.arena = writer->arena};
    for (int i = 0; i < tensor->rank; i++) {
        const char *name = new_name(writer, "a");
        tensor->extents[i] = is_record                         ? PICK(writer, short_extents)
                             : packed && i + 1 == tensor->rank ? PICK(writer, even_extents)
                                                               : PICK(writer, extents);
        RandomAxis axis = {name, tensor->extents[i],
                           (is_record ? 2 : 8) << tape_choose(writer->tape, 3), name};
        write_line(writer, &inner,
                   FORMAT(writer, "- for: %s in %s by %d", name, axis.extent, axis.tile));
        write_line(writer, &inner, "  do:");
        text_printf(&subscripts, "%s%s", i ? ", " : "", name);
        inner.axes[inner.axis_count++] = axis;
        inner.indent++;
    }
    inner.tiles = (1U << tensor->rank) - 1;
    const char *value = is_record ? load_record(writer, tensor, subscripts.data)
                                  : load_along(writer, inner, inner.tiles, tensor->type).text;
    write_line(writer, &inner,
               FORMAT(writer, "- %s[%s] = %s", tensor->name, subscripts.data, value));
    writer->shared = tensor;
}

/* The first `count` subscripts. Gives the tile axes along which they are sure to vary. */
static const char *shared_subscripts(Writer *writer, Scope scope, int count, AxisSet *along) {
    Text text = {.arena = writer->arena};
    for (int i = 0; i < count; i++) {
        const RandomAxis *axis = any_axis(writer, &scope);
        *along |= axis && axis->tile ? 1U << (axis - scope.axes) : 0;
        const char *index = subscript(writer, scope, axis);
        text_printf(&text, tape_chance(writer->tape, 2) ? "%si64(%s) %% %s" : "%si64(%s)",
                    i ? ", " : "", index, writer->shared->extents[i]);
    }
    return text_string(&text);
}

static const char *shared_element(Writer *writer, Scope scope, AxisSet *along) {
    return FORMAT(writer, "%s[%s]", writer->shared->name,
                  shared_subscripts(writer, scope, writer->shared->rank, along));
}

Term load_shared(Writer *writer, Scope scope) {
    RandomTensor read = {.kind = "in", .type = writer->shared->type}; /* any field may be read */
    return select_field(writer, scope, &read, shared_element(writer, scope, &(AxisSet){0}));
}

static void store_shared_packed(Writer *writer, Scope inner) {
    const RandomTensor *tensor = writer->shared;
    AxisSet along = 0;
    const char *row = shared_subscripts(writer, inner, tensor->rank - 1, &along);
    inner.tiles = along;
    const char *test = maybe_if(writer, inner);
    write_packed_head(writer, &inner);
    Term value = any_term(writer, inner);
    const char *offset = PICK(writer, even_offsets);
    write_line(writer, &inner,
               FORMAT(writer, "- %s[%s%si64(%s%s)] = %s%s", tensor->name, row, *row ? ", " : "",
                      inner.axes[inner.axis_count - 1].name, offset,
                      stored_as(writer, value, tensor->type), test));
}

void store_shared(Writer *writer, Scope *scope) {
    Scope inner = *scope;
    AxisSet along = 0;
    inner.tiles = some_tiles(writer, scope);
    if (unpacked(writer->shared->type) != writer->shared->type) {
        store_shared_packed(writer, inner);
        return;
    }
    Term target =
        select_field(writer, inner, writer->shared, shared_element(writer, inner, &along));
    bool atomic =
        (type_bytes(target.type) >= 4 || target.type == TYPE_F16 || target.type == TYPE_BF16) &&
        tape_chance(writer->tape, 2);
    inner.tiles = atomic ? inner.tiles : along;
    Term value = any_term(writer, inner);
    const char *test = maybe_if(writer, inner);
    if (atomic)
        write_atomic(writer, inner, target, value, test);
    else
        write_line(writer, scope,
                   FORMAT(writer, "- %s = %s%s", target.text, stored_as(writer, value, target.type),
                          test));
}
