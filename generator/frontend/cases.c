/* Reads the written test cases of one variant, and holds them to its params and `require`. */
#include "generator/frontend/typer.h"

#include <inttypes.h>
#include <math.h>

const char *const document_case_keys[] = {"expect", "tolerance", NULL};

typedef struct CaseReader {
    Typer *typer;
    Arena *arena; /* for the cases; the typer's own is thrown away */
    const Kernel *kernel;
    Constant *scalars; /* by Param.index */
} CaseReader;

static const Param *find_param(const Typer *typer, const Node *key) {
    const Binding *binding = typer_lookup(typer, key->text);
    return binding ? binding->param : NULL;
}

/* One of the case's own keys, unless a param has taken its name. */
static const Node *own_key(const Typer *typer, const Node *map, const char *name) {
    const Pair *pair = node_find(map, name);
    return pair && !find_param(typer, pair->key) ? pair->value : NULL;
}

/* ---- Keys ---- */

static void check_keys(Typer *typer, const Node *map, bool expected) {
    for (int i = 0; i < map->pairs.count && !typer->stopped; i++) {
        const Node *key = map->pairs.items[i].key;
        const Param *param = find_param(typer, key);
        if (param && expected && param->kind != PARAM_OUT && param->kind != PARAM_INOUT)
            typer_fail(typer, key->location,
                       "`expect` takes `out` and `inout` tensors, and `%s` is neither", key->text);
        if (param || (!expected && word_index(document_case_keys, key->text) >= 0))
            continue;
        typer_fail(typer, key->location, "a test case names `%s`, which is not among the params",
                   key->text);
        Suggestion suggestion = typer_suggest(typer, key->text);
        for (const char *const *own = document_case_keys; *own; own++)
            suggestion_offer(&suggestion, *own);
        if (!suggestion_hint(&typer->job, &suggestion))
            habit_hint(&typer->job, HABIT_KEY, key->text);
    }
}

void typer_check_case_keys(Typer *typer) {
    FOR_EACH (const Node *, map, typer->document->tests) {
        check_keys(typer, *map, false);
        const Node *expect = own_key(typer, *map, "expect");
        if (expect && node_expect(&typer->job, expect, NODE_MAP, "`expect`"))
            check_keys(typer, expect, true);
    }
}

/* ---- Numbers ---- */

static bool read_constant(Typer *typer, const Syntax *syntax, ScalarType type, const char *name,
                          Constant *constant) {
    Value number = typer_number(typer, typer_value_in(typer, &context_constant, syntax));
    if (!number.kind)
        return false;
    if (!type_is_float(type) &&
        (type_is_float(value_type(number)) ||
         (number.kind == VALUE_LITERAL && !literal_fits(number.literal, type)))) {
        typer_fail(typer, syntax->location, "`%s` holds %s, which %s does not fit", name,
                   type_name(type), syntax_text(typer->job.arena, syntax));
        return false;
    }
    const Expr *expr = typer_cast(typer, number, type, syntax->location);
    if (expr)
        *constant = expr->constant;
    return expr != NULL;
}

static bool read_number(Typer *typer, const Node *node, ScalarType type, const char *name,
                        Constant *constant) {
    return read_constant(typer, syntax_parse_expression(&typer->job, node), type, name, constant);
}

/* ---- Tensors ---- */

static ScalarType given_type(const Param *tensor) {
    return tensor->type.record ? TYPE_U8 : tensor->type.scalar;
}

static bool read_literal(CaseReader *reader, const Param *tensor, const Node *node, int dimension,
                         TestValue *value) {
    Typer *typer = reader->typer;
    if (dimension == value->shape.count && node->kind != NODE_LIST) {
        Constant element;
        if (!read_number(typer, node, given_type(tensor), tensor->name, &element))
            return false;
        VEC_PUSH(reader->arena, &value->elements, element);
        return true;
    }
    if (dimension == value->shape.count || node->kind != NODE_LIST ||
        node->items.count != value->shape.items[dimension]) {
        Text shape = {.arena = typer->job.arena};
        FOR_EACH (const int64_t, extent, value->shape)
            text_printf(&shape, "%s%" PRId64, shape.length ? ", " : "", *extent);
        const char *found =
            node->kind != NODE_LIST
                ? "not a list"
                : string_format(typer->job.arena, "a list of %d", node->items.count);
        typer_fail(typer, node->location,
                   "`%s` has the shape [%s] in this case, but this is %s at depth %d", tensor->name,
                   shape.data, found, dimension + 1);
        return false;
    }
    FOR_EACH (const Node *const, item, node->items) {
        if (!read_literal(reader, tensor, *item, dimension + 1, value))
            return false;
    }
    return true;
}

static void read_random(Typer *typer, const Param *tensor, const Node *node, TestValue *value) {
    const Syntax *call = syntax_parse_expression(&typer->job, node);
    if (call->kind == SYNTAX_BAD)
        return;
    if (call->kind != SYNTAX_CALL || call->items.count != 2) {
        typer_fail(typer, node->location, "`random` takes two numbers, as in random(-1, 1)");
        return;
    }
    Constant ends[2];
    for (int i = 0; i < 2; i++) {
        if (!read_constant(typer, call->items.items[i], TYPE_F64, tensor->name, &ends[i]))
            return;
    }
    value->low = ends[0].real;
    value->high = ends[1].real;
    if (!isfinite(value->low) || !isfinite(value->high) || value->low > value->high)
        typer_fail(typer, node->location, "`random` takes two finite numbers, the lower first");
}

static bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), ending_length = strlen(ending);
    return length >= ending_length && strcmp(text + length - ending_length, ending) == 0;
}

static void read_tensor(CaseReader *reader, const Param *tensor, const Node *node, bool expected,
                        TestValue *value) {
    value->location = node->location;
    if (node->kind == NODE_LIST) {
        value->kind = TEST_VALUE_LITERAL;
        read_literal(reader, tensor, node, 0, value);
    } else if (node->kind == NODE_TEXT && !expected && strcmp(node->text, "null") == 0) {
        value->kind = TEST_VALUE_NULL;
        if (!tensor->optional)
            typer_fail(reader->typer, node->location,
                       "`%s` is not `optional`, so it cannot be null", tensor->name);
    } else if (node->kind == NODE_TEXT && ends_with(node->text, ".npy")) {
        value->kind = TEST_VALUE_FILE;
        value->path = layers_path_beside(reader->arena, node);
    } else if (node->kind == NODE_TEXT && !expected && strncmp(node->text, "random", 6) == 0) {
        value->kind = TEST_VALUE_RANDOM;
        read_random(reader->typer, tensor, node, value);
    } else {
        typer_fail(reader->typer, node->location, "the tensor `%s` is given as a list%s",
                   tensor->name,
                   expected ? " or a .npy file" : ", a .npy file or random(LOW, HIGH)");
    }
}

/* ---- Cases ---- */

static void read_scalar(CaseReader *reader, const Param *param, const Node *map, TestValue *value) {
    Typer *typer = reader->typer;
    const Pair *pair = node_find(map, param->name);
    if (!pair) {
        typer_fail(typer, map->location, "this test case gives no value for `%s`", param->name);
        TYPER_HINT(typer, "a case gives every dim and scalar");
        return;
    }
    value->kind = TEST_VALUE_SCALAR;
    value->location = pair->value->location;
    if (read_number(typer, pair->value, param->type.scalar, param->name, &value->scalar) &&
        param->kind == PARAM_DIM && value->scalar.integer < 0)
        typer_fail(typer, value->location, "the dim `%s` cannot be negative", param->name);
    reader->scalars[param->index] = value->scalar;
}

static int64_t evaluate(const CaseReader *reader, const Expr *expr) {
    Constant result = {0};
    expr_evaluate(reader->typer->job.arena, expr, reader->scalars, &result);
    return result.integer;
}

static bool read_shape(CaseReader *reader, const Param *tensor, Location location,
                       TestValue *value) {
    FOR_EACH (const Expr *const, extent, tensor->shape) {
        VEC_PUSH(reader->arena, &value->shape, evaluate(reader, *extent));
        if (VEC_LAST(value->shape) < 0) {
            typer_fail(reader->typer, location, "this test case gives `%s` an extent of %" PRId64,
                       tensor->name, VEC_LAST(value->shape));
            return false;
        }
    }
    if (tensor->type.record)
        VEC_PUSH(reader->arena, &value->shape, tensor->type.bytes);
    return true;
}

static void read_tensors(CaseReader *reader, const Node *map, TestValue *given,
                         TestValue *expected) {
    const Node *expect = own_key(reader->typer, map, "expect");
    FOR_EACH (const Param *const, param, reader->kernel->params) {
        const Param *tensor = *param;
        int index = tensor->index;
        if (!param_is_tensor(tensor) || !read_shape(reader, tensor, map->location, &given[index]))
            continue;
        expected[index].shape = given[index].shape;
        const Pair *pair = node_find(map, tensor->name);
        if (pair)
            read_tensor(reader, tensor, pair->value, false, &given[index]);
        pair = expect ? node_find(expect, tensor->name) : NULL;
        if (pair && given[index].kind == TEST_VALUE_NULL)
            typer_fail(reader->typer, pair->key->location,
                       "`%s` is null in this case, so nothing can be expected of it", tensor->name);
        else if (pair)
            read_tensor(reader, tensor, pair->value, true, &expected[index]);
    }
}

static TestCase read_case(CaseReader *reader, const Node *map) {
    Typer *typer = reader->typer;
    const Kernel *kernel = reader->kernel;
    TestValue *given = NEW_ARRAY(reader->arena, TestValue, kernel->params.count);
    TestValue *expected = NEW_ARRAY(reader->arena, TestValue, kernel->params.count);
    TestCase result = {map->location, given, .expected = expected};
    int failures = typer->job.failures;
    FOR_EACH (const Param *const, param, kernel->params) {
        if (!param_is_tensor(*param))
            read_scalar(reader, *param, map, &given[(*param)->index]);
    }
    for (int i = 0; i < kernel->requirements.count && failures == typer->job.failures; i++) {
        const Requirement *requirement = &kernel->requirements.items[i];
        if (!evaluate(reader, requirement->condition))
            typer_fail(typer, map->location, "this test case breaks the requirement `%s`",
                       requirement->text);
    }
    if (failures == typer->job.failures)
        read_tensors(reader, map, given, expected);
    const Node *node = own_key(typer, map, "tolerance");
    Constant tolerance = {0};
    result.has_tolerance = node && read_number(typer, node, TYPE_F64, "tolerance", &tolerance);
    result.tolerance = tolerance.real;
    if (result.has_tolerance && !(result.tolerance >= 0))
        typer_fail(typer, node->location, "`tolerance` must be 0 or more");
    return result;
}

static bool read_cases(Typer *typer, Arena *arena, TestCases *cases) {
    const Kernel *kernel = typer_signature(typer);
    if (!typer->job.failures)
        typer_check_case_keys(typer);
    if (typer->job.failures)
        return false;
    CaseReader reader = {typer, arena, kernel,
                         NEW_ARRAY(typer->job.arena, Constant, kernel->params.count)};
    typer->terms_left = LIMIT_VARIANT_TERMS;
    for (int i = 0; i < typer->document->tests.count && !typer->stopped; i++)
        VEC_PUSH(arena, cases, read_case(&reader, typer->document->tests.items[i]));
    return !typer->job.failures;
}

bool spec_tests(Arena *arena, Spec *spec, int variant, TestCases *cases, Diagnostics *diagnostics) {
    *cases = (TestCases){0};
    Arena work = {0};
    Typer typer;
    bool good = typer_start_kernel(&typer, &work, spec, variant, diagnostics) &&
                read_cases(&typer, arena, cases);
    arena_release(&work);
    return good;
}
