/* Names and operands. Registers and variables are declared before they are used, and are resolved
 * at once. A name that is not known yet can only be a label, and waits for the function's end.
 * `%r<5000>` declares nothing but a range: a register comes into being when it is first used. */
#include "verifier/ptx/reader.h"

#include <stdlib.h>

enum { UNRESOLVED = -1 };

/* Special registers, with any number in their names left out. */
static const char *const special_registers[] = {
    "%tid",
    "%ntid",
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%ctaid",
    "%nctaid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%is_explicit_cluster",
    "%clusterid",
    "%nclusterid",
    "%cluster_ctaid",
    "%cluster_nctaid",
    "%cluster_ctarank",
    "%cluster_nctarank",
    "%lanemask_eq",
    "%lanemask_le",
    "%lanemask_lt",
    "%lanemask_ge",
    "%lanemask_gt",
    "%clock",
    "%clock_hi",
    "%pm",
    "%envreg",
    "%globaltimer",
    "%globaltimer_lo",
    "%globaltimer_hi",
    "%total_smem_size",
    "%aggr_smem_size",
    "%dynamic_smem_size",
    "%current_graph_exec",
    "%reserved_smem_offset_begin",
    "%reserved_smem_offset_end",
    "%reserved_smem_offset_cap",
    "%reserved_smem_offset_",
};

void reader_open_scope(Reader *reader) {
    reader_nest(reader);
    Scope *scope = NEW(reader->arena, Scope);
    *scope = (Scope){reader->scope, {.arena = reader->arena}, {.arena = reader->arena}};
    reader->scope = scope;
}

void reader_close_scope(Reader *reader) {
    reader->nesting--;
    reader->scope = reader->scope->parent;
}

static Symbol *add_symbol(Reader *reader, Scope *scope, const char *name, PtxOperand operand) {
    Symbol *symbol = NEW(reader->arena, Symbol);
    symbol->operand = operand;
    symbol->operand.name = name;
    map_put(&scope->names, name, symbol);
    return symbol;
}

Symbol *reader_declare(Reader *reader, const char *name, PtxOperand operand) {
    if (!reader->lenient && map_get(&reader->scope->names, name))
        reader_fail_at(reader, reader->previous_line, 1, "'%s' is declared twice", name);
    return add_symbol(reader, reader->scope, name, operand);
}

static PtxOperand use_symbol(Reader *reader, Symbol *symbol) {
    PtxOperand *operand = &symbol->operand;
    if (operand->kind == PTX_REGISTER && operand->index == UNRESOLVED) {
        if (!reader->function)
            reader_fail(reader, "the register '%s' is used outside a function", operand->name);
        operand->index = reader->function->registers.count;
        VEC_PUSH(reader->arena, &reader->function->registers,
                 (PtxRegister){operand->name, symbol->type});
    }
    return *operand;
}

static Symbol *add_register(Reader *reader, Scope *scope, const char *name, PtxType type) {
    Symbol *symbol =
        add_symbol(reader, scope, name, (PtxOperand){.kind = PTX_REGISTER, .index = UNRESOLVED});
    symbol->type = type;
    return symbol;
}

/* A vector register is a vector of scalar ones. */
static PtxOperand new_register(Reader *reader, Scope *scope, const char *name, PtxType type,
                               int vector_length) {
    PtxOperand operand = {.kind = vector_length > 1 ? PTX_VECTOR : PTX_REGISTER};
    operand.index = UNRESOLVED;
    for (int i = 0; vector_length > 1 && i < vector_length; i++) {
        const char *part = string_format(reader->arena, "%s.%d", name, i);
        PtxOperand element = use_symbol(reader, add_register(reader, scope, part, type));
        VEC_PUSH(reader->arena, &operand.elements, element);
    }
    return operand;
}

void reader_declare_register(Reader *reader, const char *name, PtxType type, int vector_length) {
    Symbol *symbol = reader_declare(reader, name,
                                    new_register(reader, reader->scope, name, type, vector_length));
    symbol->type = type;
}

void reader_declare_range(Reader *reader, const char *prefix, PtxType type, int vector_length,
                          int count) {
    Symbol *symbol = NEW(reader->arena, Symbol);
    *symbol = (Symbol){.type = type, .range = count, .vector_length = vector_length};
    map_put(&reader->scope->ranges, prefix, symbol);
}

PtxVariable *reader_new_variable(Reader *reader, const char *name) {
    PtxVariable *variable = NEW(reader->arena, PtxVariable);
    *variable = (PtxVariable){.name = name, .line = reader->previous_line, .register_index = -1};
    variable->id = reader->module->variable_count++;
    return variable;
}

static size_t length_without_number(const char *name) {
    size_t length = strlen(name);
    while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    return length;
}

static Symbol *find_symbol(Reader *reader, Scope *scope, const char *name) {
    for (; scope; scope = scope->parent) {
        Symbol *symbol = map_get(&scope->names, name);
        if (symbol)
            return symbol;
        /* A range's prefix may itself end in digits. */
        for (size_t length = length_without_number(name); name[length]; length++) {
            const Symbol *range = map_get_bytes(&scope->ranges, name, length);
            if (!range || strtoll(name + length, NULL, 10) >= range->range)
                continue;
            symbol =
                add_symbol(reader, scope, name,
                           new_register(reader, scope, name, range->type, range->vector_length));
            symbol->type = range->type;
            return symbol;
        }
    }
    return NULL;
}

static bool is_special_register(const char *name) {
    size_t length = length_without_number(name);
    for (int i = 0; i < COUNT_OF(special_registers); i++)
        if (!strncmp(special_registers[i], name, length) && !special_registers[i][length])
            return true;
    return false;
}

/* The .x of a special or vector register, as 0 to 3, or -1 if there is none. */
static int component(Reader *reader) {
    static const char names[] = "xyzwrgba";
    const Token *token = &reader->token;
    const char *found =
        token->kind == TOKEN_DOTTED && token->length == 1 ? strchr(names, token->start[0]) : NULL;
    if (!found)
        return -1;
    reader_advance(reader);
    return (int)(found - names) % 4;
}

PtxOperand reader_named_operand(Reader *reader, const char *name) {
    Symbol *symbol = find_symbol(reader, reader->scope, name);
    if (symbol && symbol->operand.kind == PTX_VECTOR) {
        int part = component(reader);
        if (part >= symbol->operand.elements.count)
            reader_fail(reader, "'%s' has no such element", name);
        return part < 0 ? symbol->operand : symbol->operand.elements.items[part];
    }
    /* A label may yet be hidden by one that an inner scope defines further on. */
    if (symbol && symbol->operand.kind != PTX_LABEL)
        return use_symbol(reader, symbol);
    if (!strcmp(name, "_"))
        return (PtxOperand){.kind = PTX_SINK, .name = name};
    if (!strcmp(name, "WARP_SZ"))
        return (PtxOperand){.kind = PTX_INTEGER, .integer = 32};
    if (is_special_register(name)) {
        int part = component(reader);
        if (part >= 0)
            name = string_format(reader->arena, "%s.%c", name, "xyzw"[part]);
        return (PtxOperand){.kind = PTX_SPECIAL, .name = name};
    }
    if (name[0] == '%' && reader->lenient && reader->function)
        return use_symbol(reader, add_register(reader, reader->function_scope, name, PTX_NO_TYPE));
    return (PtxOperand){.kind = PTX_LABEL, .name = name, .index = UNRESOLVED};
}

/* ---- Constant expressions, which wrap round in 64 bits */

static uint64_t binary_constant(Reader *reader, int level);

static uint64_t unary_constant(Reader *reader) {
    uint64_t value = reader->token.bits;
    reader_nest(reader);
    if (reader_accept(reader, "-")) {
        value = -unary_constant(reader);
    } else if (reader_accept(reader, "+")) {
        value = unary_constant(reader);
    } else if (reader_accept(reader, "~")) {
        value = ~unary_constant(reader);
    } else if (reader_accept(reader, "(")) {
        value = binary_constant(reader, 0);
        reader_expect(reader, ")");
    } else {
        reader_take(reader, TOKEN_INTEGER, "an operand");
    }
    reader->nesting--;
    return value;
}

static uint64_t apply_operator(Reader *reader, char symbol, uint64_t left, uint64_t right) {
    switch (symbol) {
    case '|': return left | right;
    case '^': return left ^ right;
    case '&': return left & right;
    case '<': return left << (right & 63);
    case '>': return (uint64_t)((int64_t)left >> (right & 63));
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    default: break;
    }
    if (!right)
        reader_fail(reader, "this constant divides by zero");
    if (symbol == '%')
        return left % right;
    return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t binary_constant(Reader *reader, int level) {
    static const char *const levels[] = {"|", "^", "&", "<>", "+-", "*/%"};
    if (level == COUNT_OF(levels))
        return unary_constant(reader);
    uint64_t value = binary_constant(reader, level + 1);
    while (reader->token.kind == TOKEN_PUNCTUATION && strchr(levels[level], *reader->token.start)) {
        char symbol = *reader->token.start;
        if (level == 3 && reader->token.length != 2)
            reader_fail(reader, "comparisons are not supported in constants");
        reader_advance(reader);
        value = apply_operator(reader, symbol, value, binary_constant(reader, level + 1));
    }
    return value;
}

int64_t reader_constant(Reader *reader) {
    return (int64_t)binary_constant(reader, 0);
}

/* ---- Operands */

static bool starts_float(const char *at) {
    at += strspn(at, " \t");
    size_t digits = strspn(at, "0123456789");
    return digits && at[digits] && strchr(".eEfFdD", at[digits]);
}

static PtxOperand literal(Reader *reader) {
    bool minus = reader_at(reader, "-") && starts_float(reader->cursor);
    if (minus)
        reader_advance(reader);
    Token token = reader->token;
    if (token.kind != TOKEN_FLOAT32 && token.kind != TOKEN_FLOAT64)
        return (PtxOperand){.kind = PTX_INTEGER, .integer = reader_constant(reader)};
    reader_advance(reader);
    bool single = token.kind == TOKEN_FLOAT32;
    return (PtxOperand){.kind = single ? PTX_FLOAT32 : PTX_FLOAT64,
                        .integer = (int64_t)(token.bits ^ (uint64_t)minus << (single ? 31 : 63))};
}

static int64_t optional_offset(Reader *reader) {
    return reader_at(reader, "+") || reader_at(reader, "-") ? reader_constant(reader) : 0;
}

static PtxOperand sequence(Reader *reader, PtxOperand whole, const char *closer) {
    while (!reader_accept(reader, closer)) {
        if (whole.elements.count)
            reader_expect(reader, ",");
        PtxOperand element = reader_operand(reader);
        if (element.kind == PTX_REGISTER && element.integer)
            reader_fail(reader, "nothing can be added to the register '%s' here", element.name);
        VEC_PUSH(reader->arena, &whole.elements, element);
    }
    return whole;
}

static PtxOperand address(Reader *reader) {
    PtxOperand whole = {.kind = PTX_ADDRESS}, base = {.kind = PTX_INTEGER};
    if (reader->token.kind == TOKEN_NAME) {
        base = reader_named_operand(reader, reader_take(reader, TOKEN_NAME, "a name"));
        whole.integer = optional_offset(reader);
    } else {
        whole.integer = reader_constant(reader);
    }
    VEC_PUSH(reader->arena, &whole.elements, base);
    return sequence(reader, whole, "]");
}

static PtxOperand name_with_suffix(Reader *reader) {
    const char *name = reader_take(reader, TOKEN_NAME, "a name");
    if (!strcmp(name, "generic") && reader_accept(reader, "(")) {
        PtxOperand operand = reader_operand(reader);
        reader_expect(reader, ")");
        operand.generic = true;
        operand.integer = (int64_t)((uint64_t)operand.integer + (uint64_t)optional_offset(reader));
        return operand;
    }
    PtxOperand operand = reader_named_operand(reader, name);
    if (operand.kind == PTX_VARIABLE && reader_accept(reader, "[")) {
        uint64_t element_bytes = (uint64_t)ptx_type_bits(operand.variable->type) / 8;
        operand.integer = (int64_t)((uint64_t)reader_constant(reader) * element_bytes);
        reader_expect(reader, "]");
    } else if (operand.kind == PTX_VARIABLE || operand.kind == PTX_LABEL ||
               (operand.kind == PTX_REGISTER && reader_at(reader, "+"))) {
        operand.integer = optional_offset(reader);
    } else if (reader_accept(reader, "|")) {
        PtxOperand pair = {.kind = PTX_PAIR}, second = reader_operand(reader);
        VEC_PUSH(reader->arena, &pair.elements, operand);
        VEC_PUSH(reader->arena, &pair.elements, second);
        return pair;
    }
    return operand;
}

PtxOperand reader_operand(Reader *reader) {
    PtxOperand operand;
    reader_nest(reader);
    if (reader_accept(reader, "{")) {
        operand = sequence(reader, (PtxOperand){.kind = PTX_VECTOR}, "}");
    } else if (reader_accept(reader, "[")) {
        operand = address(reader);
    } else if (reader_accept(reader, "!")) {
        operand = reader_operand(reader);
        if (operand.kind == PTX_INTEGER)
            operand.integer = !operand.integer;
        else
            operand.negated = !operand.negated;
    } else if (reader->token.kind == TOKEN_NAME) {
        operand = name_with_suffix(reader);
    } else {
        operand = literal(reader);
    }
    reader->nesting--;
    return operand;
}

PtxOperand reader_call_operand(Reader *reader) {
    if (reader_accept(reader, "("))
        return sequence(reader, (PtxOperand){.kind = PTX_LIST}, ")");
    return reader_operand(reader);
}

PtxOperand reader_video_operand(Reader *reader) {
    bool has_minus = reader_accept(reader, "-");
    PtxOperand operand = reader_operand(reader);
    if (has_minus && operand.kind == PTX_INTEGER)
        operand.integer = (int64_t) - (uint64_t)operand.integer;
    else
        operand.has_minus = has_minus;
    if (reader->token.kind == TOKEN_DOTTED)
        operand.selector = reader_take(reader, TOKEN_DOTTED, "a selector");
    return operand;
}

/* ---- Names that had to wait */

/* What a fragment most likely means by a name that it never declares. */
static PtxOperand guess_meaning(Reader *reader, const PtxInstruction *instruction,
                                const PtxOperand *operand, bool is_base) {
    if (ptx_is(instruction, "bra") || ptx_is(instruction, "brx"))
        return (PtxOperand){.kind = PTX_LABEL,
                            .name = operand->name,
                            .index = reader->function->instructions.count};
    bool takes_address = ptx_is(instruction, "mov") || ptx_is(instruction, "cvta");
    if (!is_base && (!takes_address || operand == instruction->operands.items))
        return use_symbol(reader,
                          add_register(reader, reader->function_scope, operand->name, PTX_NO_TYPE));
    PtxOperand variable = {.kind = PTX_VARIABLE};
    variable.variable = reader_new_variable(reader, operand->name);
    return add_symbol(reader, reader->function_scope, operand->name, variable)->operand;
}

static void resolve(Reader *reader, const PtxInstruction *instruction, Scope *scope,
                    PtxOperand *operand, bool is_base) {
    if (operand->kind == PTX_LABEL && operand->index == UNRESOLVED) {
        Symbol *symbol = find_symbol(reader, scope, operand->name);
        if (!symbol && !reader->lenient)
            reader_fail_at(reader, instruction->line, instruction->column, "'%s' is not declared",
                           operand->name);
        PtxOperand meaning = symbol ? use_symbol(reader, symbol)
                                    : guess_meaning(reader, instruction, operand, is_base);
        meaning.negated = operand->negated;
        meaning.integer = operand->integer;
        *operand = meaning;
    }
    FOR_EACH (PtxOperand, element, operand->elements)
        if (!operand->name || element->kind == PTX_LABEL)
            resolve(reader, instruction, scope, element, operand->kind == PTX_ADDRESS);
}

void reader_resolve_labels(Reader *reader) {
    for (int i = 0; i < reader->function->instructions.count; i++) {
        PtxInstruction *instruction = &reader->function->instructions.items[i];
        FOR_EACH (PtxOperand, operand, instruction->operands)
            resolve(reader, instruction, reader->instruction_scopes.items[i], operand, false);
    }
}

int reader_guard_register(Reader *reader) {
    const char *name = reader_take(reader, TOKEN_NAME, "a predicate");
    PtxOperand guard = reader_named_operand(reader, name);
    if (guard.kind == PTX_LABEL && reader->lenient)
        guard = use_symbol(reader, add_register(reader, reader->function_scope, name, PTX_PRED));
    if (guard.kind != PTX_REGISTER)
        reader_fail_at(reader, reader->previous_line, 1, "'%s' is not a declared register", name);
    return guard.index;
}
