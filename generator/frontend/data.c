/* Types what a kernel holds in memory: records, params, scratch and shared tensors. */
#include "generator/frontend/typer.h"

#include <inttypes.h>

/* False after a mistake. */
static bool element_type(Typer *typer, const Syntax *syntax, ElementType *type) {
    Value value = typer_value(typer, syntax);
    if (value.kind == VALUE_TYPE) {
        *type = value.type;
    } else if (value.kind) {
        typer_fail(typer, value.location, "expected a type, but `%s` is %s", syntax->name,
                   typer_describe(typer, value));
        if (value.kind == VALUE_FUNCTION && value.function->operation == OP_TF32)
            TYPER_HINT(typer, "keep the data as f32, and cast with tf32(...) in the product");
    }
    return value.kind == VALUE_TYPE;
}

static bool has_clauses(const Declaration *declaration) {
    return declaration->strides.count || declaration->aliases.text || declaration->optional ||
           declaration->is_table;
}

/* ---- Records ---- */

/* Every Record is the start of one of these. */
typedef struct NestedRecord {
    Record record;
    int depth; /* of the records and the dimensions of arrays inside it */
} NestedRecord;

static int64_t round_up(int64_t bytes, int alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

/* The field's size, or 0 after a mistake. */
static int64_t type_field(Typer *typer, const Member *member, Field *field) {
    const Declaration *declaration = &member->declaration;
    if (declaration->bad)
        return 0;
    if ((declaration->kind != PARAM_SCALAR && declaration->kind != PARAM_SCRATCH) ||
        has_clauses(declaration)) {
        typer_fail(typer, declaration->location,
                   "the field `%s` must be a type or an array, such as f16 or u8[128]",
                   field->name);
        return 0;
    }
    if (!element_type(typer, declaration->type, &field->type))
        return 0;
    int64_t bytes = field->type.bytes;
    field->written_shape = declaration->shape.items;
    FOR_EACH (const Syntax *const, item, declaration->shape) {
        int64_t extent;
        if (!typer_constant_integer(typer, typer_value(typer, *item), "an array's length", &extent))
            return 0;
        if (extent < 1) {
            typer_fail(typer, (*item)->location,
                       "the array `%s` has a length of %" PRId64 ", but needs at least 1",
                       field->name, extent);
            return 0;
        }
        bytes = extent > LIMIT_RECORD_BYTES / bytes ? LIMIT_RECORD_BYTES + 1 : bytes * extent;
        VEC_PUSH(typer->job.arena, &field->shape, extent);
    }
    if (!type_is_packed(field->type.scalar))
        return bytes;
    if (field->shape.count && VEC_LAST(field->shape) % 2 == 0)
        return bytes > LIMIT_RECORD_BYTES ? bytes : bytes / 2;
    typer_fail(typer, declaration->location,
               "%s elements lie two to a byte, so `%s` must be an array whose last length is even",
               type_name(field->type.scalar), field->name);
    return 0;
}

static int nesting(const Record *record) {
    return record ? ((const NestedRecord *)record)->depth : 0;
}

/* Lays a record out as C does. NULL after a mistake. */
static Record *lay_out(Typer *typer, const RecordSyntax *syntax) {
    NestedRecord *nested = NEW(typer->job.arena, NestedRecord);
    Record *record = &nested->record;
    *record = (Record){.name = syntax->name.text, .alignment = 1};
    Map names = {.arena = typer->job.arena};
    bool good = true;
    FOR_EACH (const Member, member, syntax->fields) {
        Field field = {.name = member->name.text};
        if (map_get(&names, field.name))
            typer_fail(typer, member->name.location, "`%s` has two fields named `%s`", record->name,
                       field.name);
        map_put(&names, field.name, record);
        int64_t bytes = type_field(typer, member, &field);
        good &= bytes > 0;
        if (!bytes)
            continue;
        field.offset = round_up(record->bytes, field.type.alignment);
        record->bytes = field.offset + bytes;
        if (record->alignment < field.type.alignment)
            record->alignment = field.type.alignment;
        record->has_halves |=
            field.type.record ? field.type.record->has_halves : type_is_packed(field.type.scalar);
        int depth = nesting(field.type.record) + field.shape.count + 1;
        if (nested->depth < depth)
            nested->depth = depth;
        VEC_PUSH(typer->job.arena, &record->fields, field);
    }
    record->bytes = round_up(record->bytes, record->alignment);
    Location location = syntax->name.location;
    if (!syntax->fields.count)
        typer_fail(typer, location, "the record `%s` has no fields", record->name);
    else if (record->bytes > LIMIT_RECORD_BYTES || record->fields.count > LIMIT_PARAMS)
        typer_fail(typer, location, "the record `%s` is past the limit of %d bytes in %d fields",
                   record->name, LIMIT_RECORD_BYTES, LIMIT_PARAMS);
    else if (nested->depth > LIMIT_ITEMS)
        typer_fail(typer, location, "the records and arrays in `%s` nest past the limit of %d",
                   record->name, LIMIT_ITEMS);
    else if (good)
        return record;
    return NULL;
}

Value typer_record(Typer *typer, Binding *binding, Location location) {
    if (binding->active)
        return typer_fail(typer, location, "the record `%s` contains itself", binding->name.text);
    if (!binding->known) {
        Typer outer = *typer;
        typer->privates = NULL;
        typer->expansion = NULL;
        typer->context = &context_field;
        binding->active = true;
        Record *record = lay_out(typer, binding->record);
        binding->active = false;
        typer->privates = outer.privates;
        typer->expansion = outer.expansion;
        typer->context = outer.context;
        binding->known = true;
        binding->from_variant = typer->variant_uses != outer.variant_uses;
        /* Each variant's layout is a C struct of its own, and needs a name of its own. */
        if (record && binding->from_variant)
            record->name = string_format(typer->job.arena, "%s_%s", record->name,
                                         typer->spec->variants.items[typer->variant]);
        if (record)
            binding->value =
                (Value){VALUE_TYPE, .type = {TYPE_U8, record, record->bytes, record->alignment}};
    }
    typer->variant_uses += binding->from_variant;
    return binding->value;
}

static void list_record(Typer *typer, Kernel *kernel, Map *listed, const Record *record) {
    if (!record || map_get_bytes(listed, (const void *)&record, sizeof(const Record *)))
        return;
    map_put_bytes(listed, (const void *)&record, sizeof(const Record *), kernel);
    FOR_EACH (const Field, field, record->fields)
        list_record(typer, kernel, listed, field->type.record);
    VEC_PUSH(typer->job.arena, &kernel->records, record);
}

void typer_list_records(Typer *typer, Kernel *kernel) {
    Map listed = {.arena = typer->job.arena};
    FOR_EACH (const Param *, param, kernel->params)
        list_record(typer, kernel, &listed, (*param)->type.record);
}

/* ---- Tensors ---- */

/* Empty after a mistake. A constant must be at least `least`. */
static ExprList type_sizes(Typer *typer, const Param *tensor, const SyntaxList *items,
                           const char *what, int least) {
    ExprList sizes = {0};
    FOR_EACH (const Syntax *const, item, *items) {
        const Expr *size = typer_integer(typer, typer_value(typer, *item), what);
        if (expr_is_constant(size) && size->constant.integer < least)
            typer_fail(typer, (*item)->location, "%s of `%s` cannot be %s", what, tensor->name,
                       size->constant.integer ? "negative" : "0, since it is written");
        else if (size)
            VEC_PUSH(typer->job.arena, &sizes, size);
    }
    return sizes.count == items->count ? sizes : (ExprList){0};
}

static bool is_one(const Expr *expr) {
    return expr_is_constant(expr) && expr->constant.integer == 1;
}

/* Empty after a mistake. */
static ExprList dense_strides(Typer *typer, const Param *tensor) {
    int rank = tensor->shape.count;
    ExprList strides = {NEW_ARRAY(typer->job.arena, const Expr *, rank), rank, rank};
    const Expr *stride = typer_i64(typer, 1, tensor->location);
    double bytes = (double)tensor->type.bytes;
    for (int i = rank - 1; i >= 0 && stride; i--) {
        strides.items[i] = stride;
        const Expr *extent = tensor->shape.items[i];
        bytes *= expr_is_constant(extent) ? (double)extent->constant.integer : 1;
        if (bytes >= 0x1p63) {
            typer_fail(typer, tensor->location, "the size of `%s` overflows 64 bits", tensor->name);
            return (ExprList){0};
        }
        if (is_one(stride))
            stride = extent;
        else if (i > 0 && !is_one(extent))
            stride = typer_operation(typer, OP_MUL, TYPE_I64, tensor->location,
                                     (const Expr *[]){extent, stride});
    }
    return stride ? strides : (ExprList){0};
}

static void append_sizes(Text *text, const ExprList *sizes, int from, int to) {
    for (int i = from; i < to; i++)
        text_printf(text, "%s%s", i > from ? ", " : "[", expr_text(text->arena, sizes->items[i]));
    text_append(text, "]");
}

static const char *describe_tensor(Arena *arena, const Param *tensor, const Name *aliases) {
    static const char *const directions[] = {[PARAM_IN] = "in ",
                                             [PARAM_OUT] = "out ",
                                             [PARAM_INOUT] = "inout ",
                                             [PARAM_SCRATCH] = "",
                                             [PARAM_SHARED] = ""};
    Text text = {.arena = arena};
    text_append(&text, directions[tensor->kind]);
    text_append(&text,
                tensor->type.record ? tensor->type.record->name : type_name(tensor->type.scalar));
    int first = tensor->table != NULL, rank = tensor->shape.count;
    if (tensor->table) {
        append_sizes(&text, &tensor->shape, 0, 1);
        text_append(&text, " -> ");
    }
    append_sizes(&text, &tensor->shape, first, rank);
    if (!tensor->dense) {
        text_append(&text, " strides ");
        append_sizes(&text, &tensor->strides, first, rank);
    }
    if (aliases->text)
        text_printf(&text, " aliases %s", aliases->text);
    if (tensor->optional)
        text_append(&text, " optional");
    return text.data;
}

static const Expr *with_number(Typer *typer, Operation operation, const Expr *a, int64_t b) {
    return a ? typer_binary(typer, operation, a, typer_i64(typer, b, a->location)) : NULL;
}

/* ---- Tables of pointers ---- */

static const Param *pointer_table(Typer *typer, const Param *tensor) {
    Param *table = NEW(typer->job.arena, Param);
    *table = (Param){tensor->name,
                     tensor->location,
                     PARAM_IN,
                     tensor->index,
                     {TYPE_U64, NULL, 8, 8},
                     .dense = true,
                     .optional = tensor->optional};
    VEC_PUSH(typer->job.arena, &table->shape, tensor->shape.items[0]);
    VEC_PUSH(typer->job.arena, &table->strides, typer_i64(typer, 1, tensor->location));
    return table;
}

/* The strides of a table's tensors, after one that would stack them with no overlap. */
static ExprList stacked_strides(Typer *typer, const Param *tensor, ExprList written) {
    const Expr *span = typer_i64(typer, 0, tensor->location);
    for (int i = 0; i < written.count; i++)
        span =
            typer_binary(typer, OP_ADD, span,
                         typer_binary(typer, OP_MUL, tensor->shape.items[i + 1], written.items[i]));
    ExprList strides = {0};
    VEC_PUSH(typer->job.arena, &strides, span);
    FOR_EACH (const Expr *const, stride, written)
        VEC_PUSH(typer->job.arena, &strides, *stride);
    return span && written.count ? strides : (ExprList){0};
}

/* ---- 4-bit elements ---- */

/* Half of a size, which must be even: the launcher sees to that, unless it is a constant. */
static const Expr *half_of(Typer *typer, const Param *tensor, const Expr *size, const char *what) {
    const Expr *even = with_number(typer, OP_EQ, with_number(typer, OP_MOD, size, 2), 0);
    if (expr_is_never(even, true))
        typer_fail(typer, size->location,
                   "%s elements lie two to a byte, so %s of `%s` must be even",
                   type_name(tensor->type.scalar), what, tensor->name);
    else if (even)
        typer_require(typer, even, expr_text(typer->job.arena, even), size->location);
    return with_number(typer, OP_DIV, size, 2);
}

/* NULL after a mistake. */
static const Param *packed_bytes(Typer *typer, const Param *tensor, const SyntaxList *strides) {
    Arena *arena = typer->job.arena;
    int last = tensor->shape.count - 1, failures = typer->job.failures;
    if (!is_one(tensor->strides.items[last])) {
        typer_fail(typer, VEC_LAST(*strides)->location,
                   "%s elements lie two to a byte, so the last stride of `%s` must be 1",
                   type_name(tensor->type.scalar), tensor->name);
        return NULL;
    }
    Param *bytes = arena_copy(arena, tensor, sizeof *tensor);
    bytes->type.scalar = TYPE_U8;
    bytes->shape = bytes->strides = (ExprList){0};
    for (int i = 0; i < last; i++)
        VEC_PUSH(arena, &bytes->shape, tensor->shape.items[i]);
    /* Scratch may depend on tile sizes, which `require` may not; so its rows are padded. */
    const Expr *length = tensor->shape.items[last];
    VEC_PUSH(arena, &bytes->shape,
             tensor->kind >= PARAM_SCRATCH && !expr_is_constant(length)
                 ? with_number(typer, OP_CEIL_DIV, length, 2)
                 : half_of(typer, tensor, length, "the last extent"));
    if (tensor->dense && VEC_LAST(bytes->shape))
        bytes->strides = dense_strides(typer, bytes);
    for (int i = 0; !tensor->dense && i <= last; i++) {
        const Expr *stride = tensor->strides.items[i];
        VEC_PUSH(arena, &bytes->strides,
                 i == last || (i == 0 && tensor->table)
                     ? stride
                     : half_of(typer, tensor, stride, "each stride but the last"));
    }
    return failures == typer->job.failures ? bytes : NULL;
}

/* ---- Declarations of tensors ---- */

static void type_aliases(Typer *typer, Param *tensor, Name name) {
    const Binding *other = typer_lookup(typer, name.text);
    if (other && other->kind == BINDING_TENSOR && other->param != tensor) {
        tensor->aliases = other->param;
        return;
    }
    typer_fail(typer, name.location,
               "`aliases` takes another tensor among the params, and `%s` is not one", name.text);
    Suggestion suggestion = typer_suggest(typer, name.text);
    if (!other)
        suggestion_hint(&typer->job, &suggestion);
}

static void type_tensor(Typer *typer, Binding *binding, const Declaration *declaration) {
    Param *tensor = binding->param;
    bool typed = element_type(typer, declaration->type, &tensor->type);
    tensor->shape = type_sizes(typer, tensor, &declaration->shape, "an extent", 0);
    tensor->dense = !declaration->strides.count;
    binding->shape = &declaration->shape;
    if (declaration->aliases.text)
        type_aliases(typer, tensor, declaration->aliases);
    int rank = declaration->shape.count - declaration->is_table;
    if (!tensor->dense && declaration->strides.count != rank)
        typer_fail(typer, declaration->strides.items[0]->location,
                   "`%s` has %d dimension%s, but %d stride%s", tensor->name, rank, plural(rank),
                   declaration->strides.count, plural(declaration->strides.count));
    else if (!tensor->dense)
        tensor->strides =
            type_sizes(typer, tensor, &declaration->strides, "a stride", tensor->kind != PARAM_IN);
    else
        tensor->strides = dense_strides(typer, tensor);
    if (!typed || !tensor->shape.count)
        return;
    tensor->optional = declaration->optional;
    if (declaration->is_table)
        tensor->table = pointer_table(typer, tensor);
    if (declaration->is_table && !tensor->dense)
        tensor->strides = stacked_strides(typer, tensor, tensor->strides);
    if (!tensor->strides.count)
        return;
    tensor->declaration = describe_tensor(typer->job.arena, tensor, &declaration->aliases);
    if (tensor->table)
        ((Param *)tensor->table)->declaration = tensor->declaration;
    if (type_is_packed(tensor->type.scalar))
        tensor->packed = packed_bytes(typer, tensor, &declaration->strides);
    if (tensor->packed || !type_is_packed(tensor->type.scalar))
        binding->value = (Value){VALUE_TENSOR, .binding = binding};
}

static void check_aliases(Typer *typer, const Param *tensor, Name name) {
    const Param *other = tensor->aliases;
    if (other && (!tensor->table != !other->table || !tensor->packed != !other->packed))
        typer_fail(typer, name.location, "`%s` cannot alias `%s`, since only one of them %s",
                   tensor->name, other->name,
                   !tensor->table != !other->table ? "is a table of pointers"
                                                   : "has 4-bit elements");
}

/* ---- Params and scratch ---- */

/* False after a mistake. */
static bool type_scalar(Typer *typer, Binding *binding, const Declaration *declaration) {
    Param *param = binding->param;
    param->type = (ElementType){TYPE_I64, NULL, 8, 8};
    if (declaration->type && !element_type(typer, declaration->type, &param->type))
        return false;
    if (param->type.record || param->type.bytes < 4) {
        typer_fail(typer, declaration->location,
                   "the scalar `%s` must be i32, u32, i64, u64, f32 or f64, and cannot be %s",
                   param->name,
                   param->type.record ? param->type.record->name : type_name(param->type.scalar));
        TYPER_HINT(typer, "pass a wider type, and cast it where it is used");
        return false;
    }
    param->declaration = declaration->type ? type_name(param->type.scalar) : "dim";
    TypedExpr *whole = typer_open(typer, EXPR_PARAM, param->type.scalar, param->location);
    whole->expr.param = param;
    binding->value = value_of(&whole->expr);
    return true;
}

/* Whether a declaration is of a form that its key takes. Reports it if not. */
static bool check_form(Typer *typer, const Member *member, const char *key) {
    bool scratch = strcmp(key, "params") != 0;
    const Declaration *declaration = &member->declaration;
    if (declaration->bad)
        return false;
    if (scratch && (declaration->kind != PARAM_SCRATCH || has_clauses(declaration))) {
        typer_fail(typer, declaration->location,
                   "the %s tensor `%s` must be only a type and a shape, such as f32[ROWS, N]", key,
                   member->name.text);
        return false;
    }
    if (!scratch && declaration->kind == PARAM_SCRATCH) {
        typer_fail(typer, declaration->location,
                   "the tensor `%s` needs `in`, `out` or `inout` before its type",
                   member->name.text);
        return false;
    }
    return true;
}

/* All are declared before any shape is typed, since dims may follow the tensors that they size. */
static ParamList type_members(Typer *typer, const MemberList *members, const char *key,
                              const Context *context) {
    ParamList params = {0};
    if (members->count > LIMIT_PARAMS) {
        typer_fail(typer, members->items[LIMIT_PARAMS].name.location,
                   "`%s` is past the limit of %d names", key, LIMIT_PARAMS);
        typer->stopped = true;
        return params;
    }
    typer->context = context;
    Binding *tensors[LIMIT_PARAMS] = {0};
    for (int i = 0; i < members->count; i++) {
        const Member *member = &members->items[i];
        ParamKind kind = member->declaration.kind;
        if (kind == PARAM_SCRATCH && context == &context_shared)
            kind = PARAM_SHARED;
        Param *param = NEW(typer->job.arena, Param);
        *param = (Param){member->name.text, member->name.location, kind, .index = i};
        VEC_PUSH(typer->job.arena, &params, param);
        bool good = check_form(typer, member, key);
        BindingKind meaning = kind == PARAM_DIM      ? BINDING_DIM
                              : kind == PARAM_SCALAR ? BINDING_SCALAR
                                                     : BINDING_TENSOR;
        Binding *binding = typer_declare(typer, meaning, member->name);
        binding->param = param;
        if (good && param_is_tensor(param))
            tensors[i] = binding;
        else if (!good || !type_scalar(typer, binding, &member->declaration))
            binding->bad = true;
    }
    for (int i = 0; i < members->count; i++) {
        if (tensors[i])
            type_tensor(typer, tensors[i], &members->items[i].declaration);
    }
    for (int i = 0; i < members->count && !typer->job.failures; i++)
        check_aliases(typer, params.items[i], members->items[i].declaration.aliases);
    typer->context = &context_body;
    return params;
}

ParamList typer_params(Typer *typer) {
    return type_members(typer, &typer->document->params, "params", &context_param);
}

ParamList typer_scratch(Typer *typer) {
    return type_members(typer, &typer->document->scratch, "scratch", &context_scratch);
}

ParamList typer_shared(Typer *typer, const MemberList *members) {
    int failures = typer->job.failures;
    ParamList tensors = type_members(typer, members, "shared", &context_shared);
    for (int i = 0; i < tensors.count && failures == typer->job.failures; i++) {
        const Param *tensor = tensors.items[i];
        if (!tensor->declaration || shared_tensor_bytes(tensor) <= LIMIT_SHARED_BYTES)
            continue;
        typer_fail(typer, tensor->location,
                   "`%s` takes %" PRId64 " KiB, which is more shared memory than any device has",
                   tensor->name, shared_tensor_bytes(tensor) / 1024);
        TYPER_HINT(typer, "give each block a part of a tensor under `scratch` instead");
    }
    return tensors;
}
