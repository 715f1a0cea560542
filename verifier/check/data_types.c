/* REG_TYPE: two kernels that read the same data should read it as the same types.
 *
 * Registers, order and unrolling all differ between the two kernels, so instructions are matched by
 * the data that they handle. An address comes from a pointer parameter and has a constant part, as
 * in `w + row * pitch + 192`. A load belongs to that tensor and offset, and so does a conversion of
 * what it loaded. Types are compared among the instructions of one tensor and offset, and then
 * among those of one tensor. Conversions of indices are left out: batching adds those. */
#include "verifier/check/checker.h"

enum { NOWHERE = -1, ELSEWHERE = -2, SHARED = -3, SEVERAL = -4 };

typedef struct Origin {
    bool is_known;
    bool is_data;   /* it was loaded from there, and does not point there */
    int param;      /* or one of the names above */
    int64_t offset; /* in bytes */
} Origin;

typedef struct Use {
    const Op *op;
    const char *tensor, *kind, *types;
    int64_t offset;
} Use;

typedef VEC(Use) Uses;

static const Origin plain_number = {.is_known = true, .param = NOWHERE};

static Origin param_origin(const Flow *flow, const Op *op) {
    const PtxOperand *address = op_operand(op, 1);
    if (ptx_type_bits(ptx_instruction_type(op->instruction, 0)) == 64 && address->elements.count)
        for (int i = 0; i < flow->function->params.count; i++)
            if (flow->function->params.items[i] == address->elements.items->variable)
                return (Origin){.is_known = true, .param = i};
    return plain_number;
}

static Origin load_origin(const Checker *checker, const Origin *origins, const Op *op) {
    PtxSpace space;
    const PtxOperand *address = op_address(op, 0, &space);
    if (!address || space == PTX_PARAM)
        return param_origin(checker->flow, op);
    if (space == PTX_SHARED || pointer_of(checker, op, address).kind == POINTER_GENERIC)
        return (Origin){true, true, SHARED, 0};
    const Value *base = op_value(op, address);
    Origin origin = base ? origins[base->index] : plain_number;
    bool is_traced = origin.is_known && origin.param >= 0 && !origin.is_data;
    return (Origin){true, true, is_traced ? origin.param : ELSEWHERE,
                    (int64_t)((uint64_t)origin.offset + (uint64_t)address->integer)};
}

/* Of a sum, the pointer wins; of anything else, the data. */
static Origin combine(Origin a, Origin b, bool is_a_sum) {
    if (!a.is_known || !b.is_known)
        return a.is_known ? a : b;
    int64_t offset = (int64_t)((uint64_t)a.offset + (uint64_t)b.offset);
    if (a.is_data != b.is_data) {
        Origin other = a.is_data ? b : a;
        return is_a_sum && other.param >= 0 ? other : a.is_data ? a : b;
    }
    if (a.is_data && a.param != b.param)
        return (Origin){true, true, SEVERAL, 0};
    if (a.is_data)
        return a.offset <= b.offset ? a : b;
    return (Origin){true, false, a.param >= 0 ? a.param : b.param, is_a_sum ? offset : a.offset};
}

static Origin value_origin(const Checker *checker, const Origin *origins, const Value *value) {
    if (value->kind == VALUE_UNDEFINED) /* a fragment leaves out where it came from */
        return checker->flow->function->registers.items[value->reg].type
                   ? (Origin){0}
                   : (Origin){true, true, ELSEWHERE, 0};
    Opcode opcode = value->kind == VALUE_RESULT ? value->op->opcode : IS_other;
    if (opcode == IS_ld || opcode == IS_ldu)
        return load_origin(checker, origins, value->op);
    if (opcode == IS_setp)
        return plain_number;
    bool is_a_sum = opcode == IS_add || opcode == IS_mad;
    Origin origin = {0};
    FOR_EACH (Value *, input, value->inputs) {
        Origin part = origins[(*input)->index];
        /* A 64-bit parameter that is multiplied is a size, and no pointer. */
        bool is_a_factor = opcode == IS_mad && *input != VEC_LAST(value->inputs);
        if (!part.is_data && (is_a_factor || opcode == IS_mul || opcode == IS_shl))
            part = plain_number;
        origin = combine(origin, part, is_a_sum);
    }
    if ((is_a_sum || opcode == IS_mov) && !origin.is_data) {
        const PtxOperand *last = &VEC_LAST(value->op->instruction->operands);
        origin = combine(
            origin, (Origin){true, false, NOWHERE, last->kind == PTX_INTEGER ? last->integer : 0},
            true);
    }
    return origin.is_known || value->kind == VALUE_MERGE ? origin : plain_number;
}

static bool is_float(PtxType type) {
    return ptx_type_class(type) == 'f';
}

/* A load's sign matters only where it widens. */
static const char *load_type(const Checker *checker, const Op *op) {
    PtxType type = ptx_instruction_type(op->instruction, 0);
    const PtxOperand *target = op_operand(op, 0);
    target = target->elements.count ? target->elements.items : target;
    int bits = ptx_type_bits(type), room = 0;
    if (target->kind == PTX_REGISTER)
        room = ptx_type_bits(checker->flow->function->registers.items[target->index].type);
    bool widens = room ? room > bits : bits < 32;
    return string_format(checker->scratch, "%c%d",
                         widens && ptx_type_class(type) == 's' ? 's' : 'u', bits);
}

/* Fills in the kind and types of an instruction that gives data a type; false for any other. */
static bool describe_use(const Checker *checker, const Op *op, Origin origin, Use *use) {
    PtxType to = ptx_instruction_type(op->instruction, 0);
    PtxType from = ptx_instruction_type(op->instruction, 1);
    switch (op->opcode) {
    case IS_ld:
    case IS_ldu:
        use->kind = "load";
        use->types = load_type(checker, op);
        return origin.is_data;
    case IS_cvt:
        use->kind = is_float(from) ? (is_float(to) ? "float to float" : "float to integer")
                                   : (is_float(to) ? "integer to float" : "integer to integer");
        break;
    case IS_bfe:
    case IS_shr:
    case IS_dp2a:
    case IS_dp4a: use->kind = op->instruction->opcode; break;
    default: return false;
    }
    use->types = string_format(checker->scratch, "%s.%s", ptx_type_name(to), ptx_type_name(from));
    return origin.is_data || is_float(to) || is_float(from);
}

static Uses find_uses(const Checker *checker, const char *const *roles) {
    const Flow *flow = checker->flow;
    Origin *origins = NEW_ARRAY(checker->scratch, Origin, flow->values.count);
    Uses uses = {0};
    /* One pass: a pointer that a loop advances keeps the origin that it entered with. */
    FOR_EACH (Value *, each, flow->values) {
        const Value *value = *each;
        Origin origin = origins[value->index] = value_origin(checker, origins, value);
        Use use = {.op = value->op, .offset = origin.is_data ? origin.offset : 0};
        if (value->kind != VALUE_RESULT || value->position ||
            !describe_use(checker, value->op, origin, &use))
            continue;
        use.tensor = !origin.is_data                            ? "sizes"
                     : origin.param == SHARED                   ? "shared memory"
                     : origin.param == SEVERAL                  ? "several tensors"
                     : origin.param >= 0 && roles[origin.param] ? roles[origin.param]
                                                                : "memory";
        VEC_PUSH(checker->scratch, &uses, use);
    }
    return uses;
}

/* One of `others` that matches a use but has other types, unless one has the same types too. */
static const Use *rival_of(const Use *use, Uses others, bool at_its_offset) {
    const Use *rival = NULL;
    FOR_EACH (const Use, other, others) {
        if ((at_its_offset && other->offset != use->offset) ||
            strcmp(other->kind, use->kind) != 0 || strcmp(other->tensor, use->tensor) != 0)
            continue;
        if (!strcmp(other->types, use->types))
            return NULL;
        rival = rival ? rival : other;
    }
    return rival;
}

static void report_pair(Checker *batched, Map *reported, const Use *one, const Use *many) {
    const char *key = string_format(batched->scratch, "%s %s", one->tensor, one->kind);
    if (map_get(reported, key))
        return;
    map_put(reported, key, batched);
    report(batched, FINDING_REG_TYPE, many->op,
           "it handles data from %s with %s, where the single kernel has %s (on its line %d)",
           many->tensor, many->op->instruction->name, one->op->instruction->name,
           one->op->instruction->line);
}

void compare_data_types(Checker *single, const char *const *single_roles, Checker *batched,
                        const char *const *batched_roles) {
    Uses ones = find_uses(single, single_roles), manys = find_uses(batched, batched_roles);
    Map reported = {.arena = batched->scratch};
    for (int at_its_offset = 1; at_its_offset >= 0; at_its_offset--) {
        FOR_EACH (const Use, many, manys) {
            const Use *one = rival_of(many, ones, at_its_offset);
            if (one)
                report_pair(batched, &reported, one, many);
        }
        FOR_EACH (const Use, one, ones) {
            const Use *many = rival_of(one, manys, at_its_offset);
            if (many)
                report_pair(batched, &reported, one, many);
        }
    }
}
