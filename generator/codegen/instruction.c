/* Makes INSTRUCTION values, and packs narrow elements into the words that they take. Packing what
 * was just unpacked simplifies to the word itself, so a tile that only passes through is never
 * taken apart. */
#include "generator/codegen/lowerer.h"

#include <assert.h>

/* Equal instructions are one object, so that equal pure ones are one value. */
static const Instruction *intern(Lowerer *lowerer, const Instruction *wanted) {
    typedef struct Interned {
        Instruction instruction;
        struct Interned *next;
    } Interned;
    Interned *first = map_get(&lowerer->instructions, wanted->text);
    for (const Interned *known = first; known; known = known->next) {
        if (known->instruction.result_type == wanted->result_type &&
            known->instruction.guarded == wanted->guarded)
            return &known->instruction;
    }
    Interned *added = NEW(lowerer->graph->arena, Interned);
    *added = (Interned){*wanted, first};
    map_put(&lowerer->instructions, wanted->text, added);
    return &added->instruction;
}

Value *pure_instruction(Lowerer *lowerer, Instruction instruction, Value **operands, int count) {
    return pure_value(lowerer->graph, (Value){VALUE_INSTRUCTION, instruction.result_type,
                                              .instruction = intern(lowerer, &instruction),
                                              .operands = operands, .count = count});
}

Value *result_of(Graph *graph, Value *instruction, int index) {
    return pure_value(graph, (Value){VALUE_PART, instruction->type, .constant.integer = index,
                                     OPERANDS(instruction)});
}

void emit_call(Lowerer *lowerer, Call call, Placement placement, Value **results) {
    Graph *graph = lowerer->graph;
    Instruction *instruction = &call.instruction;
    if (call.guard && is_number(call.guard, 0)) {
        for (int i = 0; results && i < instruction->results; i++)
            results[i] = integer(graph, instruction->result_type, 0);
        return;
    }
    instruction->guarded = call.guard && !is_constant(call.guard);
    if (instruction->guarded)
        add_operand(&call, call.guard);
    Value pattern = {VALUE_INSTRUCTION,
                     instruction->result_type,
                     .constant.integer = call.offset,
                     .instruction = intern(lowerer, instruction),
                     .operands = call.operands,
                     .count = call.count};
    Value *value = is_pure(placement) ? pure_value(graph, pattern) : detached_value(graph, pattern);
    if (placement == PLACE_BEFORE_BARRIER)
        VEC_PUSH(graph->arena, &lowerer->unread, value);
    else if (placement != PLACE_AT_USE)
        append_op(graph, graph->current, value);
    for (int i = 0; results && i < instruction->results; i++)
        results[i] = instruction->results == 1 ? value : result_of(graph, value, i);
}

void emit_effect(Lowerer *lowerer, const char *text) {
    emit_effect_on(lowerer, text, NULL, 0, NULL);
}

void emit_effect_on(Lowerer *lowerer, const char *text, Value *operand, int64_t offset,
                    Value *guard) {
    emit_call(lowerer, (Call){effect(text), {operand}, operand != NULL, guard, offset}, PLACE_HERE,
              NULL);
}

Value *emit_unary(Lowerer *lowerer, const char *text, ScalarType type, Value *operand) {
    Value *result = NULL;
    emit_call(lowerer, (Call){giving(text, 1, type), {operand}, .count = operand != NULL},
              PLACE_HERE, &result);
    return result;
}

Value *emit_copy(Lowerer *lowerer, Value *value) {
    return emit_unary(lowerer, "mov.$B #0, $0;", value->type, value);
}

void emit_assignment(Lowerer *lowerer, Value *variable, Value *value) {
    emit_call(lowerer, (Call){effect("mov.b32 $0, $1;"), {variable, value}, .count = 2}, PLACE_HERE,
              NULL);
}

void finish_loads(Lowerer *lowerer) {
    FOR_EACH (Value *, load, lowerer->unread)
        append_op(lowerer->graph, (*load)->scope, *load);
    lowerer->unread.count = 0;
    lowerer->reads_late = false;
}

void make_here(Lowerer *lowerer, Value *value) {
    if (!value->pinned && !is_constant(value))
        append_op(lowerer->graph, lowerer->graph->current, value);
}

Words words_for(ScalarType element, int elements) {
    static const char *const single[TYPE_COUNT] = {
        [TYPE_BOOL] = "u8", [TYPE_I8] = "s8",    [TYPE_U8] = "u8",
        [TYPE_I16] = "s16", [TYPE_U16] = "u16",  [TYPE_E4M3] = "u8",
        [TYPE_E5M2] = "u8", [TYPE_BF16] = "b16", [TYPE_F16] = "b16"};
    int size = type_bytes(element), bytes = size * elements;
    Words words = {element, size < 4 && (elements > 1 || element == TYPE_BOOL) ? TYPE_U32 : element,
                   elements, 1, "u16"};
    if (bytes < 4) {
        words.suffix = elements == 1 ? single[element] : words.suffix;
    } else if (size == 8) {
        words.count = elements;
        words.suffix = elements == 1 ? "b64" : "v2.b64";
    } else {
        words.count = bytes / 4;
        words.suffix = bytes == 4 ? "b32" : bytes == 8 ? "v2.b32" : "v4.b32";
    }
    assert(words.count <= MOST_WORDS);
    return words;
}

const char *register_list(Arena *arena, char sigil, int first, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%c%d", i ? ", " : "", sigil, first + i);
    return string_format(arena, "{%s}", text_string(&text));
}

void pack_words(Graph *graph, Words words, Value *const *elements, uint32_t base,
                const Renumbering *run, Call *call) {
    int per_word = words.elements / words.count;
    ScalarType stored = words.element == TYPE_BOOL ? TYPE_U8 : words.element;
    for (int word = 0; word < words.count; word++) {
        Value *parts[4];
        for (int i = 0; i < COUNT_OF(parts); i++) {
            parts[i] = elements[base | renumber(run, (uint32_t)(word * per_word + i % per_word))];
            if (words.element == TYPE_BOOL)
                parts[i] =
                    where(graph, parts[i], integer(graph, stored, 1), integer(graph, stored, 0));
        }
        add_operand(call, per_word == 1
                              ? parts[0]
                              : operate(graph, type_bytes(stored) == 2 ? OP_PACK2 : OP_PACK4,
                                        TYPE_U32, parts));
    }
}

void unpack_words(Graph *graph, Words words, Value *const *results, Value **elements, uint32_t base,
                  const Renumbering *run) {
    int per_word = words.elements / words.count;
    ScalarType stored = words.element == TYPE_BOOL ? TYPE_U8 : words.element;
    for (int i = 0; i < words.elements; i++) {
        Value *element = results[i / per_word];
        if (per_word > 1)
            element = operate(graph, OP_EXTRACT, stored,
                              (Value *[4]){element, integer(graph, TYPE_I32, i % per_word)});
        if (words.element == TYPE_BOOL)
            element = with_integer(graph, OP_NE, cast(graph, TYPE_U32, element), 0);
        elements[base | renumber(run, (uint32_t)i)] = element;
    }
}

Runs runs_along(const Bits *registers, const Bits *run) {
    Runs runs = {.within = renumbering(run, registers), .others = bits_without(registers, run)};
    runs.starts = renumbering(&runs.others, registers);
    runs.count = 1U << runs.others.count;
    return runs;
}
