/* PTX's statements, by recursive descent. Each function is named after what it reads. */
#include "verifier/ptx/reader.h"

#include "base/narrow.h"

static const int64_t largest_variable = (int64_t)1 << 40;

static void semicolon(Reader *reader) {
    bool line_ends = reader->token.line > reader->previous_line || reader->token.kind == TOKEN_END;
    if (!reader_accept(reader, ";") && !(reader->lenient && line_ends))
        reader_fail_expecting(reader, "';'");
}

static void skip_rest_of_line(Reader *reader) {
    while (reader->token.line == reader->previous_line && reader->token.kind != TOKEN_END &&
           !reader_at(reader, "}"))
        reader_advance(reader);
}

static void skip_past(Reader *reader, const char *punctuation) {
    while (!reader_at(reader, punctuation) && reader->token.kind != TOKEN_END)
        reader_advance(reader);
    reader_expect(reader, punctuation);
}

/* ---- Declarations */

/* All that comes before the names in a declaration. */
typedef struct Specifiers {
    PtxSpace space;
    PtxType type;
    int alignment, vector_length;
    bool is_register, is_extern;
} Specifiers;

static Specifiers specifiers(Reader *reader, bool is_extern) {
    Specifiers result = {.vector_length = 1, .is_extern = is_extern};
    bool describes_pointee = false; /* as in .param .u64 .ptr .global .align 16 */
    while (reader->token.kind == TOKEN_DOTTED) {
        Token token = reader->token;
        const char *word = reader_take(reader, TOKEN_DOTTED, "a type");
        if (!strcmp(word, "align")) {
            int alignment = reader_take_count(reader);
            if (!alignment || alignment & (alignment - 1))
                reader_fail_at(reader, token.line, token.column, "this is not a power of two");
            result.alignment = describes_pointee ? result.alignment : alignment;
        } else if (ptx_space_named(word)) {
            result.space = describes_pointee ? result.space : ptx_space_named(word);
        } else if (ptx_type_named(word)) {
            result.type = ptx_type_named(word);
        } else if (!strcmp(word, "v2") || !strcmp(word, "v4") || !strcmp(word, "v8")) {
            result.vector_length = word[1] - '0';
        } else if (!strcmp(word, "reg")) {
            result.is_register = true;
        } else if (!strcmp(word, "ptr")) {
            describes_pointee = true;
        } else if (!strcmp(word, "attribute")) {
            skip_past(reader, ")");
        } else if (!strcmp(word, "texref") || !strcmp(word, "samplerref") ||
                   !strcmp(word, "surfref")) {
            result.type = PTX_B64;
        } else {
            reader_fail_at(reader, token.line, token.column, "'.%s' is not known here", word);
        }
    }
    if (!result.type || (!result.space && !result.is_register))
        reader_fail_expecting(reader, result.type ? "a state space" : "a type");
    return result;
}

static void initialiser(Reader *reader, PtxVariable *variable) {
    reader_nest(reader);
    if (reader_accept(reader, "{")) {
        while (!reader_accept(reader, "}")) {
            initialiser(reader, variable);
            if (!reader_at(reader, "}"))
                reader_expect(reader, ",");
        }
    } else {
        PtxOperand value = reader_operand(reader);
        if (value.kind == PTX_LABEL)
            reader_fail_at(reader, reader->previous_line, 1, "'%s' is not declared", value.name);
        VEC_PUSH(reader->arena, &variable->initialiser, value);
    }
    reader->nesting--;
}

static PtxVariable *variable_declarator(Reader *reader, const Specifiers *given) {
    PtxVariable *variable = reader_new_variable(reader, reader_take(reader, TOKEN_NAME, "a name"));
    int scalar_bytes = (ptx_type_bits(given->type) + 7) / 8;
    variable->space = given->space;
    variable->type = given->type;
    variable->is_extern = given->is_extern;
    variable->bytes = (int64_t)scalar_bytes * given->vector_length;
    variable->alignment = given->alignment ? given->alignment : (int)variable->bytes;
    while (reader_accept(reader, "[")) {
        int64_t extent = reader_at(reader, "]") ? 0 : reader_constant(reader);
        if (extent < 0 || (extent && variable->bytes > largest_variable / extent))
            reader_fail(reader, "the size of '%s' is out of range", variable->name);
        variable->bytes *= extent;
        variable->is_array = true;
        reader_expect(reader, "]");
    }
    if (given->is_register) {
        reader_declare_register(reader, variable->name, given->type, given->vector_length);
        PtxOperand held = reader_named_operand(reader, variable->name);
        variable->register_index = held.elements.count ? held.elements.items[0].index : held.index;
        variable->register_count = given->vector_length;
        return variable;
    }
    PtxOperand operand = {.kind = PTX_VARIABLE, .variable = variable, .name = variable->name};
    Symbol *earlier = map_get(&reader->scope->names, variable->name);
    if (earlier && earlier->operand.kind == PTX_VARIABLE && earlier->operand.variable->is_extern)
        earlier->operand = operand;
    else
        reader_declare(reader, variable->name, operand);
    if (reader_accept(reader, "="))
        initialiser(reader, variable);
    int64_t filled = (int64_t)variable->initialiser.count * scalar_bytes;
    if (variable->bytes && filled > variable->bytes)
        reader_fail(reader, "'%s' has too many initialisers", variable->name);
    variable->bytes = variable->bytes ? variable->bytes : filled;
    return variable;
}

static void register_declarator(Reader *reader, const Specifiers *given) {
    const char *name = reader_take(reader, TOKEN_NAME, "a register's name");
    if (reader_accept(reader, "<")) {
        reader_declare_range(reader, name, given->type, given->vector_length,
                             reader_take_count(reader));
        reader_expect(reader, ">");
    } else {
        reader_declare_register(reader, name, given->type, given->vector_length);
    }
}

static void declaration(Reader *reader, bool is_extern) {
    Specifiers given = specifiers(reader, is_extern);
    if (given.is_register && !reader->function)
        reader_fail(reader, "registers must be declared inside a function");
    do {
        if (given.is_register) {
            register_declarator(reader, &given);
            continue;
        }
        PtxVariable *variable = variable_declarator(reader, &given);
        if (reader->function)
            VEC_PUSH(reader->arena, &reader->function->variables, variable);
        else
            VEC_PUSH(reader->arena, &reader->module->variables, variable);
    } while (reader_accept(reader, ","));
    semicolon(reader);
}

/* ---- Directives that may stand anywhere */

static void file_directive(Reader *reader) {
    int number = reader_take_count(reader);
    const char *quoted = reader_take(reader, TOKEN_STRING, "a file's name");
    char *name = string_copy(reader->arena, quoted), *end = name;
    for (; *quoted; quoted++) {
        quoted += quoted[0] == '\\' && (quoted[1] == '\\' || quoted[1] == '"');
        *end++ = *quoted;
    }
    *end = 0;
    map_put_bytes(&reader->files, &number, sizeof number, name);
    skip_rest_of_line(reader);
}

static void loc_directive(Reader *reader) {
    reader->source_file = reader_take_count(reader);
    reader->source_line = reader_take_count(reader);
    reader->source_column = reader->token.kind == TOKEN_INTEGER ? reader_take_count(reader) : 0;
    if (reader_at(reader, ","))
        skip_rest_of_line(reader);
}

static bool debug_directive(Reader *reader) {
    if (reader_accept_dotted(reader, "file"))
        file_directive(reader);
    else if (reader_accept_dotted(reader, "loc"))
        loc_directive(reader);
    else if (reader_accept_dotted(reader, "pragma"))
        skip_past(reader, ";");
    else if (reader_accept_dotted(reader, "section"))
        skip_past(reader, "}");
    else
        return false;
    return true;
}

/* ---- Function bodies */

static bool operands_follow(const Reader *reader) {
    if (reader_at(reader, ";"))
        return false;
    return !reader->lenient || (reader->token.line == reader->previous_line &&
                                reader->token.kind != TOKEN_END && !reader_at(reader, "}"));
}

static void append_instruction(Reader *reader, PtxInstruction whole) {
    whole.source_line = reader->source_line;
    whole.source_column = reader->source_column;
    VEC_PUSH(reader->arena, &reader->function->instructions, whole);
    VEC_PUSH(reader->arena, &reader->instruction_scopes, reader->scope);
    VEC_PUSH(reader->arena, &reader->instruction_files, reader->source_file);
}

/* Appends the add that `register + constant` stands for, and gives the register that holds it. */
static PtxOperand sum_operand(Reader *reader, const PtxInstruction *user, PtxOperand operand) {
    PtxFunction *function = reader->function;
    PtxType type = function->registers.items[operand.index].type;
    int bits = type ? ptx_type_bits(type) : 32;
    bool is_result = user->operands.items[0].kind == PTX_REGISTER &&
                     user->operands.items[0].integer && ptx_writes_first_operand(user);
    if (is_result || bits < 16 || bits > 64 || ptx_type_class(type) == 'f')
        reader_fail_at(reader, user->line, user->column,
                       "nothing can be added to the register '%s' here", operand.name);
    PtxOperand parts[] = {{.kind = PTX_REGISTER, .index = function->registers.count},
                          operand,
                          {.kind = PTX_INTEGER, .integer = operand.integer}};
    parts[0].name = operand.name;
    parts[1].integer = 0;
    VEC_PUSH(reader->arena, &function->registers, (PtxRegister){operand.name, type});
    PtxInstruction sum = {.name = string_format(reader->arena, "add.u%d", bits),
                          .opcode = "add",
                          .guard = -1,
                          .line = user->line,
                          .column = user->column};
    VEC_PUSH(reader->arena, &sum.modifiers, sum.name + strlen("add."));
    for (int i = 0; i < COUNT_OF(parts); i++)
        VEC_PUSH(reader->arena, &sum.operands, parts[i]);
    append_instruction(reader, sum);
    return parts[0];
}

static void instruction(Reader *reader, PtxInstruction result) {
    Text name = {.arena = reader->arena};
    text_append(&name, result.opcode);
    while (reader->token.kind == TOKEN_DOTTED) {
        const char *modifier = reader_take(reader, TOKEN_DOTTED, "a modifier");
        VEC_PUSH(reader->arena, &result.modifiers, modifier);
        text_append(&name, ".");
        text_append(&name, modifier);
    }
    result.name = text_string(&name);
    bool is_call = ptx_is(&result, "call");
    bool is_video = result.opcode[0] == 'v' && !ptx_is(&result, "vote");
    for (bool more = is_call || operands_follow(reader); more; more = reader_accept(reader, ",")) {
        PtxOperand operand = is_call    ? reader_call_operand(reader)
                             : is_video ? reader_video_operand(reader)
                                        : reader_operand(reader);
        VEC_PUSH(reader->arena, &result.operands, operand);
    }
    semicolon(reader);
    FOR_EACH (PtxOperand, operand, result.operands)
        if (operand->kind == PTX_REGISTER && operand->integer)
            *operand = sum_operand(reader, &result, *operand);
    append_instruction(reader, result);
}

static void label(Reader *reader, const char *name) {
    PtxOperand meaning = {.kind = PTX_LABEL, .index = reader->function->instructions.count};
    if (reader_accept_dotted(reader, "branchtargets")) {
        meaning.kind = PTX_LIST;
        do {
            PtxOperand target = reader_operand(reader);
            VEC_PUSH(reader->arena, &meaning.elements, target);
        } while (reader_accept(reader, ","));
        semicolon(reader);
    } else if (reader_accept_dotted(reader, "callprototype") ||
               reader_accept_dotted(reader, "calltargets")) {
        meaning.kind = PTX_SINK;
        skip_past(reader, ";");
    }
    reader_declare(reader, name, meaning);
}

static void block(Reader *reader);

static void statement(Reader *reader) {
    if (reader_accept(reader, ";") || debug_directive(reader))
        return;
    if (reader_accept(reader, "{")) {
        reader_open_scope(reader);
        block(reader);
        reader_close_scope(reader);
        return;
    }
    if (reader->token.kind == TOKEN_DOTTED) {
        declaration(reader, reader_accept_dotted(reader, "extern"));
        return;
    }
    PtxInstruction start = {
        .guard = -1, .line = reader->token.line, .column = reader->token.column};
    if (reader_accept(reader, "@")) {
        start.guard_negated = reader_accept(reader, "!");
        start.guard = reader_guard_register(reader);
    }
    start.opcode = reader_take(reader, TOKEN_NAME, "an instruction");
    if (start.guard < 0 && reader_accept(reader, ":"))
        label(reader, start.opcode);
    else
        instruction(reader, start);
}

/* The statements after an opening brace, and the closing one. */
static void block(Reader *reader) {
    while (!reader_accept(reader, "}")) {
        if (reader->token.kind == TOKEN_END && reader->lenient)
            return;
        if (reader->token.kind == TOKEN_END)
            reader_fail_expecting(reader, "'}'");
        statement(reader);
    }
}

/* ---- Functions */

static void parameters(Reader *reader, bool are_results) {
    for (int count = 0; !reader_accept(reader, ")"); count++) {
        if (count)
            reader_expect(reader, ",");
        if (reader->lenient && reader_accept(reader, ")"))
            return;
        Specifiers given = specifiers(reader, false);
        PtxVariable *variable = variable_declarator(reader, &given);
        if (are_results)
            VEC_PUSH(reader->arena, &reader->function->results, variable);
        else
            VEC_PUSH(reader->arena, &reader->function->params, variable);
    }
}

static void extents(Reader *reader, int result[3]) {
    for (int axis = 0; axis < 3; axis++)
        result[axis] = axis == 0 || reader_accept(reader, ",") ? reader_take_count(reader) : 1;
}

static bool tuning_directive(Reader *reader, PtxFunction *function) {
    if (reader_accept_dotted(reader, "maxntid"))
        extents(reader, function->max_threads);
    else if (reader_accept_dotted(reader, "reqntid"))
        extents(reader, function->required_threads);
    else if (reader_accept_dotted(reader, "reqnctapercluster"))
        extents(reader, function->required_cluster);
    else if (reader_accept_dotted(reader, "maxnreg"))
        function->max_registers = reader_take_count(reader);
    else if (reader_accept_dotted(reader, "minnctapersm") ||
             reader_accept_dotted(reader, "maxnctapersm"))
        function->min_blocks = reader_take_count(reader);
    else if (reader_accept_dotted(reader, "maxclusterrank"))
        function->max_cluster_rank = reader_take_count(reader);
    else if (reader_accept_dotted(reader, "explicitcluster"))
        function->explicit_cluster = true;
    else if (reader_accept_dotted(reader, "abi_preserve") ||
             reader_accept_dotted(reader, "abi_preserve_control"))
        reader_take_count(reader);
    else
        return reader_accept_dotted(reader, "noreturn") ||
               reader_accept_dotted(reader, "blocksareclusters") || debug_directive(reader);
    return true;
}

static void begin_function(Reader *reader, bool is_entry) {
    reader->function = NEW(reader->arena, PtxFunction);
    reader->function->is_entry = is_entry;
    reader->function->line = reader->token.line;
    reader->instruction_scopes.count = 0;
    reader->source_file = reader->source_line = reader->source_column = 0;
    reader_open_scope(reader);
    reader->function_scope = reader->scope;
}

/* Enters the function in hand into the module, in the place of any earlier declaration. */
static void publish_function(Reader *reader, bool has_body) {
    PtxFunction *function = reader->function;
    function->has_body = has_body;
    const Symbol *earlier = map_get(&reader->module_scope->names, function->name);
    if (earlier && earlier->operand.kind == PTX_FUNCTION) {
        PtxFunction *declared = reader->module->functions.items[earlier->operand.function->index];
        if (!has_body)
            return;
        if (declared->has_body)
            reader_fail_at(reader, function->line, 1, "'%s' is defined twice", function->name);
        function->index = declared->index;
        *declared = *function;
        reader->function = declared;
    } else {
        function->index = reader->module->functions.count;
        VEC_PUSH(reader->arena, &reader->module->functions, function);
        reader->scope = reader->module_scope;
        reader_declare(reader, function->name,
                       (PtxOperand){.kind = PTX_FUNCTION, .function = function});
        reader->scope = reader->function_scope;
    }
    if (has_body)
        VEC_PUSH(reader->arena, &reader->defined, reader->function);
}

static void end_function(Reader *reader) {
    reader_resolve_labels(reader);
    reader_close_scope(reader);
    reader->function = NULL;
}

static void function(Reader *reader, bool is_entry) {
    begin_function(reader, is_entry);
    if (reader_accept_dotted(reader, "attribute"))
        skip_past(reader, ")");
    if (reader_accept(reader, "("))
        parameters(reader, true);
    reader->function->name = reader_take(reader, TOKEN_NAME, "a function's name");
    if (reader_accept(reader, "("))
        parameters(reader, false);
    while (tuning_directive(reader, reader->function)) {
    }
    bool has_body = !reader_accept(reader, ";");
    publish_function(reader, has_body);
    if (has_body) {
        if (!reader_accept(reader, "{") && !reader->lenient)
            reader_fail_expecting(reader, "'{'");
        reader_open_scope(reader);
        block(reader);
        reader_close_scope(reader);
    }
    end_function(reader);
}

static bool at_function(const Reader *reader) {
    static const char *const words[] = {"entry", "func", "visible", "weak"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (reader_at_dotted(reader, words[i]))
            return true;
    return false;
}

static void fragment(Reader *reader) {
    begin_function(reader, true);
    reader->function->name = "fragment";
    publish_function(reader, true);
    while (reader->token.kind != TOKEN_END && !at_function(reader))
        if (!reader_accept(reader, "}"))
            statement(reader);
    end_function(reader);
}

/* ---- Modules */

static bool header_directive(Reader *reader) {
    PtxModule *module = reader->module;
    if (reader_accept_dotted(reader, "version")) {
        double version = f64_from_bits(reader->token.bits);
        if (reader->token.kind != TOKEN_FLOAT64 || !(version >= 1 && version < 1000))
            reader_fail_expecting(reader, "a version such as 8.0");
        module->version = (int)(version * 10 + 0.25);
        reader_advance(reader);
    } else if (reader_accept_dotted(reader, "target")) {
        do {
            const char *word = reader_take(reader, TOKEN_NAME, "a target");
            if (!module->target || !strncmp(word, "sm_", 3))
                module->target = word;
        } while (reader_accept(reader, ","));
    } else if (reader_accept_dotted(reader, "address_size")) {
        module->address_size = reader_take_count(reader);
    } else {
        return false;
    }
    return true;
}

static void top_level_statement(Reader *reader) {
    if (header_directive(reader) || debug_directive(reader) || reader_accept(reader, ";"))
        return;
    if (!reader->lenient && (!reader->module->version || !reader->module->target))
        reader_fail_expecting(reader, reader->module->version ? ".target" : ".version");
    bool is_extern = reader_accept_dotted(reader, "extern");
    while (reader_accept_dotted(reader, "visible") || reader_accept_dotted(reader, "weak") ||
           reader_accept_dotted(reader, "common")) {
    }
    bool belongs_in_function = reader->token.kind != TOKEN_DOTTED ||
                               reader_at_dotted(reader, "reg") || reader_at_dotted(reader, "local");
    if (reader_accept_dotted(reader, "entry"))
        function(reader, true);
    else if (reader_accept_dotted(reader, "func"))
        function(reader, false);
    else if (reader_accept_dotted(reader, "alias"))
        skip_past(reader, ";");
    else if (!belongs_in_function)
        declaration(reader, is_extern);
    else if (reader->lenient)
        fragment(reader);
    else
        reader_fail_expecting(reader, "a function or a variable");
}

static void name_source_files(Reader *reader) {
    const int *number = reader->instruction_files.items;
    FOR_EACH (PtxFunction *, defined, reader->defined)
        FOR_EACH (PtxInstruction, each, (*defined)->instructions)
            each->source_file = map_get_bytes(&reader->files, number++, sizeof *number);
}

PtxModule *ptx_read(Arena *arena, const char *text, PtxStrictness strictness, PtxError *error) {
    Reader *const reader = NEW(arena, Reader);
    *reader = (Reader){.arena = arena, .module = NEW(arena, PtxModule), .error = error};
    reader->lenient = strictness == PTX_LENIENT;
    reader->cursor = reader->line_start = text;
    reader->line = 1;
    reader->files.arena = arena;
    if (setjmp(reader->on_error))
        return NULL;
    reader_open_scope(reader);
    reader->module_scope = reader->scope;
    reader_advance(reader);
    while (reader->token.kind != TOKEN_END)
        top_level_statement(reader);
    if (!reader->lenient && !reader->module->version)
        reader_fail_expecting(reader, ".version");
    name_source_files(reader);
    return reader->module;
}
