/* Questions about a module that has been read: types, spaces and modifiers. */
#include "verifier/ptx/ptx.h"

static const struct {
    const char *name;
    int bits;
    char class;
} types[] = {[PTX_NO_TYPE] = {"", 0, 0},
#define X(enumerator, name, bits, class) [enumerator] = {name, bits, class},
             PTX_TYPES(X)
#undef X
};

static const struct {
    const char *name;
    PtxSpace space;
} spaces[] = {
    {"global", PTX_GLOBAL},      {"shared", PTX_SHARED},
    {"shared::cta", PTX_SHARED}, {"shared::cluster", PTX_SHARED_CLUSTER},
    {"local", PTX_LOCAL},        {"const", PTX_CONST},
    {"param", PTX_PARAM},        {"param::entry", PTX_PARAM},
    {"param::func", PTX_PARAM},
};

PtxType ptx_type_named(const char *name) {
    for (int type = 1; type < PTX_TYPE_COUNT; type++)
        if (types[type].name[0] == name[0] && !strcmp(types[type].name, name))
            return (PtxType)type;
    return PTX_NO_TYPE;
}

PtxSpace ptx_space_named(const char *name) {
    for (int i = 0; i < COUNT_OF(spaces); i++)
        if (!strcmp(spaces[i].name, name))
            return spaces[i].space;
    return PTX_GENERIC;
}

const char *ptx_type_name(PtxType type) {
    return types[type].name;
}

int ptx_type_bits(PtxType type) {
    return types[type].bits;
}

char ptx_type_class(PtxType type) {
    return types[type].class;
}

const PtxFunction *ptx_find_function(const PtxModule *module, const char *name) {
    FOR_EACH (PtxFunction *, function, module->functions)
        if (!strcmp((*function)->name, name))
            return *function;
    return NULL;
}

bool ptx_is(const PtxInstruction *instruction, const char *opcode) {
    return !strcmp(instruction->opcode, opcode);
}

bool ptx_has_modifier(const PtxInstruction *instruction, const char *modifier) {
    FOR_EACH (const char *, each, instruction->modifiers)
        if (!strcmp(*each, modifier))
            return true;
    return false;
}

PtxType ptx_instruction_type(const PtxInstruction *instruction, int n) {
    FOR_EACH (const char *, modifier, instruction->modifiers) {
        PtxType type = ptx_type_named(*modifier);
        if (type != PTX_NO_TYPE && n-- == 0)
            return type;
    }
    return PTX_NO_TYPE;
}

PtxSpace ptx_instruction_space(const PtxInstruction *instruction, int n) {
    FOR_EACH (const char *, modifier, instruction->modifiers) {
        PtxSpace space = ptx_space_named(*modifier);
        if (space != PTX_GENERIC && n-- == 0)
            return space;
    }
    return PTX_GENERIC;
}

int ptx_vector_length(const PtxInstruction *instruction) {
    FOR_EACH (const char *, modifier, instruction->modifiers) {
        const char *name = *modifier;
        if (name[0] == 'v' && name[1] && strchr("248", name[1]) && !name[2])
            return name[1] - '0';
    }
    return 1;
}

bool ptx_writes_first_operand(const PtxInstruction *instruction) {
    static const char *const readers[] = {"bra", "brx", "nanosleep", "pmevent", "stackrestore"};
    if (!instruction->operands.count)
        return false;
    PtxOperandKind kind = instruction->operands.items[0].kind;
    if (ptx_is(instruction, "call"))
        return kind == PTX_LIST;
    if (ptx_is(instruction, "bar") || ptx_is(instruction, "barrier"))
        return ptx_has_modifier(instruction, "red");
    if (ptx_is(instruction, "tcgen05"))
        return ptx_has_modifier(instruction, "ld");
    for (int i = 0; i < COUNT_OF(readers); i++)
        if (ptx_is(instruction, readers[i]))
            return false;
    return kind == PTX_REGISTER || kind == PTX_VECTOR || kind == PTX_PAIR || kind == PTX_SINK;
}
