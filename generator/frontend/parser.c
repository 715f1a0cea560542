/* Recursive descent over the text of one node. Functions are named after these rules:
 *
 *     assignment  = [[postfix "="] "atomic"] postfix [OPERATOR]"=" expression ["if" expression]
 *     check       = expression {"," expression} ["if" expression]
 *     table       = "[" (table | expression) {"," (table | expression)} "]"
 *     declaration = "dim" | ["in" | "out" | "inout"] NAME [list ["->" list] {clause}]
 *     clause      = "strides" list | "aliases" NAME | "optional"
 *     range       = expression [".." expression] ["by" expression]
 *     expression  = operand {OPERATOR operand}, by precedence
 *     operand     = ("not" | "-" | "~") expression | postfix
 *     postfix     = primary {"(" items ")" | "[" items "]" | reduction | "." NAME}
 *     reduction   = "[" binder {"," binder} "]" "(" items ")"
 *     binder      = NAME ["in" range]
 *     primary     = NUMBER | NAME | "(" expression ")"
 *
 * After a mistake the lexer gives only the end, so the rules unwind without checks of their own. */
#include "generator/frontend/lexer.h"

const Operator syntax_operators[] = {
    {"or", PRECEDENCE_OR, OP_OR, false},         {"and", PRECEDENCE_AND, OP_AND, false},
    {"not", PRECEDENCE_NOT, OP_NOT, false},      {"==", PRECEDENCE_COMPARISON, OP_EQ, false},
    {"!=", PRECEDENCE_COMPARISON, OP_NE, false}, {"<", PRECEDENCE_COMPARISON, OP_LT, false},
    {"<=", PRECEDENCE_COMPARISON, OP_LE, false}, {">", PRECEDENCE_COMPARISON, OP_LT, true},
    {">=", PRECEDENCE_COMPARISON, OP_LE, true},  {"|", PRECEDENCE_BIT_OR, OP_OR, false},
    {"^", PRECEDENCE_BIT_XOR, OP_XOR, false},    {"&", PRECEDENCE_BIT_AND, OP_AND, false},
    {"<<", PRECEDENCE_SHIFT, OP_SHL, false},     {">>", PRECEDENCE_SHIFT, OP_SHR, false},
    {"+", PRECEDENCE_SUM, OP_ADD, false},        {"-", PRECEDENCE_SUM, OP_SUB, false},
    {"*", PRECEDENCE_PRODUCT, OP_MUL, false},    {"/", PRECEDENCE_PRODUCT, OP_DIV, false},
    {"%", PRECEDENCE_PRODUCT, OP_MOD, false},    {"-", PRECEDENCE_UNARY, OP_NEG, false},
    {"~", PRECEDENCE_UNARY, OP_NOT, false},
};

const int syntax_operator_count = COUNT_OF(syntax_operators);

const char *const syntax_reductions[] = {"sum", "max", "min", "argmax", "argmin", NULL};
const char *const syntax_scans[] = {"cumsum", "cummax", "cummin", "scan", "sort", "argsort", NULL};

/* ---- Tokens ---- */

static bool accept(Lexer *lexer, const char *spelling) {
    bool found = token_is(&lexer->token, spelling);
    if (found)
        lexer_advance(lexer);
    return found;
}

/* Whether the token is on a later line of its node, which starts as an item of a list does. */
static bool starts_item(const Lexer *lexer) {
    const char *at = lexer->cursor.at;
    while (at > lexer->node->start && at[-1] != '\n')
        at--;
    return at > lexer->node->start && strncmp(at + strspn(at, " "), "- ", 2) == 0;
}

static const char *likely_cause(const Lexer *lexer) {
    const Token *token = &lexer->token;
    if (token_is(token, "else") || token_is(token, "if"))
        return "to choose between values, write where(c, a, b); `if` can only end an assignment";
    if (token_is(&lexer->previous, ".."))
        return "a range is LOW..HIGH, with two dots, and leaves out HIGH";
    if (token_is(token, "AND") || token_is(token, "OR") || token_is(token, "NOT"))
        return "`and`, `or` and `not` are in lower case";
    if (token_is(token, "where") || token_is(token, "when"))
        return "to assign only in some places, end the statement with `if cond`";
    if (token_is(token, "in") && !lexer->usage)
        return "a reduction has its axes in square brackets, as in sum[k in N](x[k])";
    if (token_is(token, "=") && starts_item(lexer))
        return "YAML joins this line to the one above: line its `-` up with the others, or put it "
               "under `do:` or `then:`";
    if (token_is(token, "=") && token_is(&lexer->previous, "axis"))
        return "a reduction has its axes in square brackets, as in sum[k in N](x[k])";
    if (token_is(token, "=") && !lexer->usage)
        return "to compare, write `==`";
    if (strncmp(token->start, ".inf", 4) == 0 || strncmp(token->start, ".nan", 4) == 0)
        return "write `inf` and `nan` with no dot";
    if (token_is(token, "for"))
        return "a reduction is written as sum[k in N](x[k])";
    if (token_is(&lexer->previous, "for"))
        return "a loop is `for: i in N`, with its statements under `do:`";
    if (token_is(&lexer->previous, ")") && token->kind == TOKEN_NAME &&
        token->location.line == lexer->previous.location.line)
        return "a product needs its `*`, and a cast is written as f32(x)";
    if (token_is(token, "atomic"))
        return "`atomic` starts a statement, or follows the `=` of a local that takes the old "
               "value";
    if (token_is(token, "->") && !lexer->usage)
        return "reach a field with `.`";
    if (token_is(token, "to"))
        return "a range is LOW..HIGH";
    if (token_is(token, "step"))
        return "write `by`";
    if (token->kind != TOKEN_END && token->location.line > lexer->previous.location.line)
        return "YAML joins this line to the one above; a new item starts with `- ` and lines up "
               "with the others";
    if (token->kind == TOKEN_END && strncmp(lexer->cursor.at, " #", 2) == 0)
        return "YAML reads the rest of the line as a comment";
    return lexer->usage;
}

static void expected(Lexer *lexer, const char *what) {
    Token token = lexer->token;
    const char *hint = lexer->failed ? NULL : likely_cause(lexer);
    if (token.kind == TOKEN_END)
        lexer_fail(lexer, token.location, "expected %s after `%.*s`", what, lexer->previous.length,
                   lexer->previous.start);
    else
        lexer_fail(lexer, token.location, "expected %s, but found `%.*s`", what, token.length,
                   token.start);
    if (hint)
        report_hint(lexer->job->diagnostics, "%s", hint);
}

static void expect(Lexer *lexer, const char *spelling, const char *what) {
    if (!accept(lexer, spelling))
        expected(lexer, what);
}

/* Whether all of the node was read without a mistake. */
static bool finish(Lexer *lexer, const char *what) {
    if (lexer->token.kind != TOKEN_END)
        expected(lexer, what);
    return !lexer->failed;
}

static Name name(Lexer *lexer) {
    const Token *token = &lexer->token;
    Name result = {string_slice(lexer->job->arena, token->start, (size_t)token->length),
                   token->location};
    if (token->kind == TOKEN_NAME)
        lexer_advance(lexer);
    else if (token->length && *token->start >= 'a' && *token->start <= 'z')
        lexer_fail(lexer, token->location, "`%s` is reserved, and cannot be a name", result.text);
    else
        expected(lexer, "a name");
    return result;
}

/* The operator that is next, among those of one or two operands that bind at least so tightly. */
static const Operator *next_operator(const Lexer *lexer, int operands, Precedence loosest) {
    for (int i = 0; lexer->token.kind == TOKEN_SYMBOL && i < syntax_operator_count; i++) {
        const Operator *sign = &syntax_operators[i];
        if (token_is(&lexer->token, sign->spelling) && sign->precedence >= loosest &&
            operation_operands(sign->operation) == operands)
            return sign;
    }
    return NULL;
}

/* ---- Expressions ---- */

static Syntax *open_syntax(Lexer *lexer, SyntaxKind kind, const Token *first) {
    Syntax *syntax = NEW(lexer->job->arena, Syntax);
    *syntax =
        (Syntax){kind, .location = first->location, .start = first->start, .end = first->start};
    return syntax;
}

static void check_depth(Lexer *lexer, int depth) {
    if (depth > LIMIT_EXPRESSION_DEPTH &&
        lexer_fail(lexer, lexer->token.location, "this expression is deeper than the limit of %d",
                   LIMIT_EXPRESSION_DEPTH))
        report_hint(lexer->job->diagnostics, "keep parts of it in locals");
}

/* Ends it at the token just read. */
static const Syntax *close_syntax(Lexer *lexer, Syntax *syntax) {
    syntax->location = location_through(syntax->location, lexer->previous.location);
    syntax->end = lexer->previous.start + lexer->previous.length;
    syntax->depth = syntax->base ? syntax->base->depth + 1 : 1;
    FOR_EACH (const Syntax *, item, syntax->items) {
        if ((*item)->depth >= syntax->depth)
            syntax->depth = (*item)->depth + 1;
    }
    check_depth(lexer, syntax->depth);
    return syntax;
}

static const Syntax *expression(Lexer *lexer, Precedence loosest, int depth);

static const Syntax *name_syntax(Lexer *lexer) {
    Syntax *syntax = open_syntax(lexer, SYNTAX_NAME, &lexer->token);
    syntax->name = name(lexer).text;
    return close_syntax(lexer, syntax);
}

static const Syntax *primary(Lexer *lexer, int depth) {
    if (lexer->token.kind == TOKEN_NAME)
        return name_syntax(lexer);
    if (accept(lexer, "(")) {
        const Syntax *inner = expression(lexer, PRECEDENCE_OR, depth + 1);
        expect(lexer, ")", "`)`");
        return inner;
    }
    Syntax *syntax = open_syntax(lexer, SYNTAX_LITERAL, &lexer->token);
    syntax->literal = lexer->token.literal;
    if (lexer->token.kind == TOKEN_NUMBER)
        lexer_advance(lexer);
    else
        expected(lexer, "a value");
    return close_syntax(lexer, syntax);
}

static void range(Lexer *lexer, AxisSyntax *axis, int depth) {
    axis->high = expression(lexer, PRECEDENCE_OR, depth);
    if (accept(lexer, "..")) {
        axis->low = axis->high;
        axis->high = expression(lexer, PRECEDENCE_OR, depth);
    }
    if (accept(lexer, "by"))
        axis->tile = expression(lexer, PRECEDENCE_OR, depth);
}

static bool another_item(Lexer *lexer, int count) {
    if (count == LIMIT_ITEMS && token_is(&lexer->token, ","))
        lexer_fail(lexer, lexer->token.location, "this list is longer than the limit of %d",
                   LIMIT_ITEMS);
    return accept(lexer, ",");
}

/* What follows an opening bracket, through `closing`. */
static SyntaxList items(Lexer *lexer, const char *closing, int depth) {
    SyntaxList list = {0};
    if (*closing == ')' && accept(lexer, closing))
        return list;
    do {
        const Syntax *item = expression(lexer, PRECEDENCE_OR, depth + 1);
        VEC_PUSH(lexer->job->arena, &list, item);
    } while (another_item(lexer, list.count));
    expect(lexer, closing, *closing == ')' ? "`,` or `)`" : "`,` or `]`");
    return list;
}

/* Subscripts and binders look alike until an `in`, or the `(` after them, tells them apart. */
static void brackets(Lexer *lexer, Syntax *syntax, int depth) {
    Arena *arena = lexer->job->arena;
    bool declares = false;
    do {
        const Syntax *item = expression(lexer, PRECEDENCE_OR, depth + 1);
        AxisSyntax binder = {
            .name = {item->kind == SYNTAX_NAME ? item->name : NULL, item->location}};
        if (accept(lexer, "in")) {
            range(lexer, &binder, depth + 1);
            declares = true;
        }
        VEC_PUSH(arena, &syntax->items, item);
        VEC_PUSH(arena, &syntax->binders, binder);
    } while (another_item(lexer, syntax->items.count));
    expect(lexer, "]", "`,` or `]`");
    if (!declares && !token_is(&lexer->token, "("))
        return;
    syntax->kind = SYNTAX_REDUCE;
    FOR_EACH (const AxisSyntax, binder, syntax->binders) {
        if (!binder->name.text)
            lexer_fail(lexer, binder->name.location,
                       "a reduction takes axes here, such as `k` or `k in K by BK`");
    }
    expect(lexer, "(", "`(` and the value to reduce");
    syntax->items = items(lexer, ")", depth);
}

static const Syntax *postfix(Lexer *lexer, int depth) {
    Token first = lexer->token;
    const Syntax *base = primary(lexer, depth);
    while (accept(lexer, "(") || accept(lexer, "[") || accept(lexer, ".")) {
        char opening = *lexer->previous.start;
        Syntax *syntax = open_syntax(lexer, SYNTAX_INDEX, &first);
        syntax->base = base;
        if (opening == '(') {
            syntax->kind = SYNTAX_CALL;
            syntax->items = items(lexer, ")", depth);
        } else if (opening == '.') {
            syntax->kind = SYNTAX_FIELD;
            syntax->name = name(lexer).text;
        } else {
            brackets(lexer, syntax, depth);
        }
        base = close_syntax(lexer, syntax);
    }
    return base;
}

/* Reads an operator and its last operand. `left` is NULL if that is its only one. */
static const Syntax *operation(Lexer *lexer, const Operator *sign, const Token *first,
                               const Syntax *left, int depth) {
    Syntax *syntax = open_syntax(lexer, SYNTAX_OPERATOR, first);
    syntax->sign = sign;
    lexer_advance(lexer);
    const Syntax *right = expression(lexer, sign->precedence + (left ? 1 : 0), depth + 1);
    if (left)
        VEC_PUSH(lexer->job->arena, &syntax->items, left);
    VEC_PUSH(lexer->job->arena, &syntax->items, right);
    return close_syntax(lexer, syntax);
}

static bool is_bitwise(const Syntax *syntax) {
    return syntax->kind == SYNTAX_OPERATOR &&
           (syntax->sign->operation == OP_AND || syntax->sign->operation == OP_OR);
}

static const Syntax *expression(Lexer *lexer, Precedence loosest, int depth) {
    check_depth(lexer, depth);
    Token first = lexer->token;
    const Operator *sign = next_operator(lexer, 1, loosest);
    const Syntax *left = sign ? operation(lexer, sign, &first, NULL, depth) : postfix(lexer, depth);
    for (bool compared = false; (sign = next_operator(lexer, 2, loosest));) {
        if (compared && sign->precedence == PRECEDENCE_COMPARISON &&
            lexer_fail(lexer, lexer->token.location, "comparisons do not chain"))
            report_hint(lexer->job->diagnostics, "%s",
                        is_bitwise(VEC_LAST(left->items))
                            ? "`&` and `|` bind more tightly than a comparison: write `and` or `or`"
                            : "for `a < b < c`, write `a < b and b < c`");
        compared = sign->precedence == PRECEDENCE_COMPARISON;
        left = operation(lexer, sign, &first, left, depth);
    }
    return left;
}

static const Syntax *bad_syntax(Lexer *lexer) {
    Token whole = {.start = "", .location = lexer->node->location};
    return open_syntax(lexer, SYNTAX_BAD, &whole);
}

const Syntax *syntax_parse_expression(Job *job, const Node *node) {
    Lexer lexer = lexer_start(job, node, "an expression");
    const Syntax *syntax = expression(&lexer, PRECEDENCE_OR, 0);
    return finish(&lexer, "an operator") ? syntax : bad_syntax(&lexer);
}

/* ---- Axes, statements and declarations ---- */

static AxisSyntax last_range(Lexer *lexer, Name axis_name) {
    AxisSyntax axis = {.name = axis_name};
    range(lexer, &axis, 0);
    if (!finish(lexer, axis.tile ? "an operator" : "an operator or `by`"))
        axis = (AxisSyntax){.name = axis_name, .high = bad_syntax(lexer)};
    return axis;
}

AxisSyntax syntax_parse_range(Job *job, const Node *node) {
    Lexer lexer = lexer_start(job, node, "a range");
    lexer.usage = "a range is `N`, `LOW..HIGH` or `N by TILE`, after the axis's name and a `:`";
    return last_range(&lexer, (Name){0});
}

AxisSyntax syntax_parse_loop(Job *job, const Node *node) {
    Lexer lexer = lexer_start(job, node, "`for`");
    lexer.usage = "a loop has one axis, as in `for: i in N` or `for: i in LOW..HIGH by TILE`";
    Name axis_name = name(&lexer);
    job->lost_names |= lexer.failed;
    expect(&lexer, "in", "`in` and a range");
    return last_range(&lexer, axis_name);
}

static const Operator *compound_operator(Lexer *lexer) {
    static const Operator extremes[] = {{"max", PRECEDENCE_ATOM, OP_MAX, false},
                                        {"min", PRECEDENCE_ATOM, OP_MIN, false}};
    const Token *token = &lexer->token;
    for (int i = 0; i < COUNT_OF(extremes); i++) {
        if (accept(lexer, extremes[i].spelling)) {
            expect(lexer, "=", "`=`");
            return &extremes[i];
        }
    }
    if (token->length != 2 || token->start[1] != '=' || !strchr("+-*/&|^", *token->start))
        return NULL;
    const Operator *sign = syntax_operators;
    while (*sign->spelling != *token->start)
        sign++;
    lexer_advance(lexer);
    return sign;
}

/* Reads a statement through its `=`. */
static StatementSyntax *assignment_head(Lexer *lexer) {
    StatementSyntax *statement = NEW(lexer->job->arena, StatementSyntax);
    statement->location = lexer->token.location;
    statement->kind = accept(lexer, "atomic") ? STATEMENT_ATOMIC : STATEMENT_ASSIGN;
    if (lexer->token.kind != TOKEN_NAME)
        name(lexer);
    statement->target = postfix(lexer, 0);
    statement->compound = compound_operator(lexer);
    if (!statement->compound && !accept(lexer, "=") && !lexer->failed) {
        bool explained = likely_cause(lexer) != NULL;
        expected(lexer, "`=`, `+=` or the like");
        const Syntax *head = statement->target->base ? statement->target->base : statement->target;
        if (!explained &&
            !(head->kind == SYNTAX_NAME && habit_hint(lexer->job, HABIT_STATEMENT, head->name)))
            report_hint(lexer->job->diagnostics,
                        "a statement is `name = value`, with no type or keyword; "
                        "a line that continues one is indented further, with no `- `");
    }
    return statement;
}

StatementSyntax *syntax_parse_assignment(Job *job, const Node *node) {
    Lexer lexer = lexer_start(job, node, "a statement");
    StatementSyntax *statement = assignment_head(&lexer);
    if (statement->kind == STATEMENT_ASSIGN && !statement->compound &&
        token_is(&lexer.token, "atomic")) {
        StatementSyntax *result = statement;
        statement = assignment_head(&lexer);
        statement->result = result;
        statement->location = result->location;
        result->value = statement->target;
    }
    job->lost_names |= lexer.failed;
    statement->value = expression(&lexer, PRECEDENCE_OR, 0);
    if (accept(&lexer, "if"))
        statement->condition = expression(&lexer, PRECEDENCE_OR, 0);
    if (!finish(&lexer, "an operator")) {
        statement->value = bad_syntax(&lexer);
        statement->condition = NULL;
    }
    statement->location = location_through(statement->location, lexer.previous.location);
    return statement;
}

StatementSyntax *syntax_parse_check(Job *job, const Node *node, StatementKind kind) {
    Lexer lexer = lexer_start(job, node, kind == STATEMENT_PRINT ? "`print`" : "`assert`");
    lexer.usage = kind == STATEMENT_PRINT
                      ? "`print` takes values, as in `print: i, x[i] if x[i] < 0`, and no text"
                      : "`assert` takes one condition, as in `assert: x[i] > 0 if i < N`";
    StatementSyntax *statement = NEW(job->arena, StatementSyntax);
    statement->kind = kind;
    statement->location = node->location;
    do {
        const Syntax *value = expression(&lexer, PRECEDENCE_OR, 0);
        VEC_PUSH(job->arena, &statement->values, value);
    } while (kind == STATEMENT_PRINT && another_item(&lexer, statement->values.count));
    if (accept(&lexer, "if"))
        statement->condition = expression(&lexer, PRECEDENCE_OR, 0);
    if (!finish(&lexer, "an operator"))
        *statement = (StatementSyntax){kind, .location = node->location};
    return statement;
}

/* A table within one value, as `--set` gives it. */
static const Syntax *table(Lexer *lexer, const char *table_name, int depth) {
    if (!token_is(&lexer->token, "[") || depth == LIMIT_ITEMS)
        return expression(lexer, PRECEDENCE_OR, 0);
    Syntax *list = open_syntax(lexer, SYNTAX_LIST, &lexer->token);
    list->name = table_name;
    do {
        lexer_advance(lexer);
        const Syntax *item = table(lexer, table_name, depth + 1);
        VEC_PUSH(lexer->job->arena, &list->items, item);
    } while (token_is(&lexer->token, ","));
    expect(lexer, "]", "`,` or `]`");
    return close_syntax(lexer, list);
}

static const Syntax *listed_table(Job *job, const Node *node, const char *table_name, int depth) {
    if (node->kind != NODE_LIST) {
        Lexer lexer = lexer_start(job, node, "an expression");
        const Syntax *syntax = table(&lexer, table_name, depth);
        return finish(&lexer, "an operator") ? syntax : bad_syntax(&lexer);
    }
    Syntax *list = NEW(job->arena, Syntax);
    *list = (Syntax){SYNTAX_BAD, .location = node->location, .start = "", .name = table_name};
    list->end = list->start;
    if (!node->items.count)
        job_fail(job, node->location, "the table `%s` needs at least one entry here", table_name);
    else if (depth == LIMIT_ITEMS)
        job_fail(job, node->location, "a table has at most %d dimensions", LIMIT_ITEMS);
    else
        list->kind = SYNTAX_LIST;
    for (int i = 0; list->kind && i < node->items.count; i++) {
        const Syntax *item = listed_table(job, node->items.items[i], table_name, depth + 1);
        VEC_PUSH(job->arena, &list->items, item);
    }
    return list;
}

const Syntax *syntax_parse_define(Job *job, const Node *node, const char *define_name) {
    return listed_table(job, node, define_name, 0);
}

static ParamKind direction(Lexer *lexer) {
    /* Only `in` is reserved: the others are directions where a type's name follows. */
    const char *after = lexer->token.start + lexer->token.length;
    if (accept(lexer, "in"))
        return PARAM_IN;
    if (!lexer_word_length(after + strspn(after, " \t\n")))
        return PARAM_SCRATCH;
    if (accept(lexer, "out"))
        return PARAM_OUT;
    if (accept(lexer, "inout"))
        return PARAM_INOUT;
    if (lexer_fail(lexer, lexer->token.location,
                   "expected `in`, `out` or `inout`, but found `%.*s`", lexer->token.length,
                   lexer->token.start))
        report_hint(
            lexer->job->diagnostics,
            "a tensor is declared as `in f32[M, N]`, and only a tensor may end in `optional`");
    return PARAM_SCRATCH;
}

static void pointed_shape(Lexer *lexer, Declaration *declaration) {
    declaration->is_table = true;
    if (declaration->shape.count != 1 &&
        lexer_fail(lexer, lexer->previous.location, "a table of pointers has one dimension"))
        report_hint(lexer->job->diagnostics, "write it as in `in f16[A] -> [R, K]`");
    expect(lexer, "[", "the shape of each tensor, such as [R, K]");
    SyntaxList shape = items(lexer, "]", 0);
    if (shape.count == LIMIT_ITEMS)
        lexer_fail(lexer, lexer->previous.location, "this list is longer than the limit of %d",
                   LIMIT_ITEMS - 1);
    FOR_EACH (const Syntax *const, extent, shape)
        VEC_PUSH(lexer->job->arena, &declaration->shape, *extent);
}

static void tensor_clauses(Lexer *lexer, Declaration *declaration) {
    if (accept(lexer, "->"))
        pointed_shape(lexer, declaration);
    for (;;) {
        if (!declaration->strides.count && accept(lexer, "strides")) {
            expect(lexer, "[", "a list such as [pitch, 1]");
            declaration->strides = items(lexer, "]", 0);
        } else if (!declaration->aliases.text && accept(lexer, "aliases")) {
            declaration->aliases = name(lexer);
        } else if (!declaration->optional && accept(lexer, "optional")) {
            declaration->optional = true;
        } else {
            break;
        }
    }
    if (token_is(&lexer->token, "[") &&
        lexer_fail(lexer, lexer->token.location, "a shape has one pair of brackets"))
        report_hint(lexer->job->diagnostics, "write [M, N], not [M][N]");
}

Declaration syntax_parse_declaration(Job *job, const Node *node) {
    Lexer lexer = lexer_start(job, node, "a declaration");
    lexer.usage = "write a tensor as `in f32[M, N]`, a scalar as `f32` and a size as `dim`; "
                  "a constant goes under `define`";
    Declaration declaration = {.kind = PARAM_DIM, .location = node->location};
    if (!lexer.failed && strcmp(node->text, "dim") == 0)
        return declaration;
    declaration.kind = direction(&lexer);
    declaration.type = name_syntax(&lexer);
    if (accept(&lexer, "[")) {
        declaration.shape = items(&lexer, "]", 0);
        tensor_clauses(&lexer, &declaration);
    } else if (declaration.kind == PARAM_SCRATCH) {
        declaration.kind = PARAM_SCALAR;
    } else {
        expected(&lexer, "`[` and a shape of at least one dimension");
    }
    declaration.bad = !finish(&lexer, declaration.shape.count ? "`strides`, `aliases` or `optional`"
                                                              : "`[` or nothing more");
    return declaration;
}

bool syntax_check_name(Job *job, Name declared) {
    /* A spec's own name wins over a type that the format did not start with. */
    ScalarType type = type_find(declared.text);
    bool reserved = type != TYPE_COUNT && !type_is_coded(type);
    if (reserved)
        job_fail(job, declared.location, "`%s` is a type, and cannot be a name", declared.text);
    return !reserved;
}

static void add_name(Lexer *lexer, NameList *names) {
    Name next = name(lexer);
    if (!lexer->failed && !syntax_check_name(lexer->job, next))
        lexer->job->lost_names = true;
    VEC_PUSH(lexer->job->arena, names, next);
}

NameList syntax_parse_key(Job *job, const Node *key, KeyForm form, bool *is_function) {
    static const char *const endings[] = {"`:` after one name", "`,` or `:`", "`(` or `:`"};
    Lexer lexer = lexer_start(job, key, "a key");
    NameList names = {0};
    do
        add_name(&lexer, &names);
    while (form == FORM_NAMES && accept(&lexer, ","));
    if (form == FORM_DEFINE && accept(&lexer, "(")) {
        *is_function = true;
        if (!token_is(&lexer.token, ")")) {
            do
                add_name(&lexer, &names);
            while (another_item(&lexer, names.count - 1));
        }
        expect(&lexer, ")", "`,` or `)`");
    }
    if (finish(&lexer, endings[form]))
        return names;
    job->lost_names = true;
    return (NameList){0};
}

const char *syntax_text(Arena *arena, const Syntax *syntax) {
    char *text = arena_alloc(arena, (size_t)(syntax->end - syntax->start) + 1), *out = text;
    for (const char *at = syntax->start; at < syntax->end; at++) {
        if (*at > ' ')
            *out++ = *at;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    }
    return text;
}
