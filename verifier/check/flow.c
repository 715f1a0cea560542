/* SSA construction after Cytron and others: merges go on the iterated dominance frontiers of each
 * register's writes, and one walk of the dominator tree then gives every read its value. Only
 * registers that are live into some block get merges. */
#include "verifier/check/flow.h"

#include <stdlib.h>

typedef VEC(int) Registers;

typedef struct Builder {
    Arena *arena;
    Flow *flow;
    Registers *reads, *writes; /* by instruction */
    Values *merges;            /* by block */
    Value **current;           /* by register */
    Values replaced;           /* what `current` held, so that the walk can go back */
} Builder;

static int compare_names(const void *name, const void *row) {
    return strcmp(name, *(const char *const *)row);
}

Opcode opcode_of(const PtxInstruction *instruction) {
    static const char *const names[] = {
#define X(name) #name,
        OPCODES(X)
#undef X
    };
    const char *const *found =
        bsearch(instruction->opcode, names, COUNT_OF(names), sizeof *names, compare_names);
    return found ? (Opcode)(found - names + 1) : IS_other;
}

static void collect_registers(Arena *arena, const PtxOperand *operand, Registers *into) {
    if (operand->kind == PTX_REGISTER)
        VEC_PUSH(arena, into, operand->index);
    FOR_EACH (const PtxOperand, element, operand->elements)
        collect_registers(arena, element, into);
}

static void describe_ops(Builder *builder) {
    Flow *flow = builder->flow;
    FOR_EACH (CfgBlock *, block, flow->cfg->blocks) {
        for (int i = (*block)->first; i < (*block)->end; i++) {
            const PtxInstruction *instruction = &flow->function->instructions.items[i];
            flow->ops[i] = (Op){instruction, opcode_of(instruction), .block = *block};
            bool writes = ptx_writes_first_operand(instruction);
            for (int n = 0; n < instruction->operands.count; n++)
                collect_registers(builder->arena, &instruction->operands.items[n],
                                  n == 0 && writes ? &builder->writes[i] : &builder->reads[i]);
        }
    }
}

static CfgBlocks *dominance_frontiers(Arena *arena, const Cfg *cfg) {
    CfgBlocks *frontiers = NEW_ARRAY(arena, CfgBlocks, cfg->blocks.count);
    FOR_EACH (CfgBlock *, join, cfg->blocks) {
        FOR_EACH (CfgBlock *, before, (*join)->predecessors) {
            for (CfgBlock *at = *before; at != (*join)->dominator; at = at->dominator) {
                CfgBlocks *frontier = &frontiers[at->index];
                if (frontier->count && VEC_LAST(*frontier) == *join)
                    break;
                VEC_PUSH(arena, frontier, *join);
            }
        }
    }
    return frontiers;
}

/* Gives, by register, the blocks that write it; and marks those that are live into a block. */
static CfgBlocks *find_writers(const Builder *builder, bool *crosses) {
    const Flow *flow = builder->flow;
    int count = flow->function->registers.count;
    CfgBlocks *writers = NEW_ARRAY(builder->arena, CfgBlocks, count);
    const CfgBlock **last_writer = NEW_ARRAY(builder->arena, const CfgBlock *, count);
    FOR_EACH (CfgBlock *, each, flow->cfg->blocks) {
        CfgBlock *block = *each;
        for (int i = block->first; i < block->end; i++) {
            int guard = flow->ops[i].instruction->guard;
            if (guard >= 0)
                crosses[guard] |= last_writer[guard] != block;
            FOR_EACH (int, reg, builder->reads[i])
                crosses[*reg] |= last_writer[*reg] != block;
            FOR_EACH (int, reg, builder->writes[i]) {
                if (last_writer[*reg] == block)
                    continue;
                crosses[*reg] |= guard >= 0;
                last_writer[*reg] = block;
                VEC_PUSH(builder->arena, &writers[*reg], block);
            }
        }
    }
    return writers;
}

static Value *new_value(Arena *arena, ValueKind kind, int reg, const CfgBlock *block, int inputs) {
    Value *value = NEW(arena, Value);
    *value = (Value){.kind = kind, .reg = reg, .block = block};
    if (inputs)
        value->inputs = (Values){NEW_ARRAY(arena, Value *, inputs), inputs, inputs};
    return value;
}

static void place_merges(Builder *builder) {
    Arena *arena = builder->arena;
    const Flow *flow = builder->flow;
    bool *crosses = NEW_ARRAY(arena, bool, flow->function->registers.count);
    CfgBlocks *writers = find_writers(builder, crosses);
    CfgBlocks *frontiers = dominance_frontiers(arena, flow->cfg);
    for (int reg = 0; reg < flow->function->registers.count; reg++) {
        CfgBlocks *work = &writers[reg];
        while (crosses[reg] && work->count) {
            const CfgBlock *block = work->items[--work->count];
            FOR_EACH (CfgBlock *, join, frontiers[block->index]) {
                Values *merges = &builder->merges[(*join)->index];
                if (*join == flow->cfg->exit || (merges->count && VEC_LAST(*merges)->reg == reg))
                    continue;
                VEC_PUSH(arena, merges,
                         new_value(arena, VALUE_MERGE, reg, *join, (*join)->predecessors.count));
                VEC_PUSH(arena, work, *join);
            }
        }
    }
}

static Value *list_value(Builder *builder, Value *value) {
    value->index = builder->flow->values.count;
    VEC_PUSH(builder->arena, &builder->flow->values, value);
    return value;
}

static Value *read_register(Builder *builder, int reg) {
    if (!builder->current[reg]) {
        const CfgBlock *entry = builder->flow->cfg->blocks.items[0];
        builder->current[reg] =
            list_value(builder, new_value(builder->arena, VALUE_UNDEFINED, reg, entry, 0));
    }
    return builder->current[reg];
}

static void define(Builder *builder, Value *value) {
    VEC_PUSH(builder->arena, &builder->replaced, builder->current[value->reg]);
    VEC_PUSH(builder->arena, &builder->replaced, value);
    builder->current[value->reg] = list_value(builder, value);
}

static void undefine_until(Builder *builder, int mark) {
    for (Values *log = &builder->replaced; log->count > mark; log->count -= 2)
        builder->current[VEC_LAST(*log)->reg] = log->items[log->count - 2];
}

static void name_op(Builder *builder, int index) {
    Arena *arena = builder->arena;
    Op *op = &builder->flow->ops[index];
    if (op->instruction->guard >= 0)
        op->guard = read_register(builder, op->instruction->guard);
    FOR_EACH (int, reg, builder->reads[index])
        VEC_PUSH(arena, &op->reads, read_register(builder, *reg));
    for (int n = 0; n < builder->writes[index].count; n++) {
        Value *value = NEW(arena, Value);
        *value = (Value){VALUE_RESULT,  .reg = builder->writes[index].items[n],
                         .position = n, .block = op->block,
                         .op = op,      .inputs = op->reads};
        if (op->guard) {
            Value *result = list_value(builder, value);
            value = new_value(arena, VALUE_GUARDED, result->reg, op->block, 3);
            value->op = op;
            value->inputs.items[0] = result;
            value->inputs.items[1] = read_register(builder, result->reg);
            value->inputs.items[2] = op->guard;
        }
        define(builder, value);
    }
}

static void name_block(Builder *builder, const CfgBlock *block) {
    FOR_EACH (Value *, merge, builder->merges[block->index])
        define(builder, *merge);
    for (int i = block->first; i < block->end; i++)
        name_op(builder, i);
    FOR_EACH (CfgBlock *, next, block->successors) {
        for (int edge = 0; edge < (*next)->predecessors.count; edge++) {
            if ((*next)->predecessors.items[edge] != block)
                continue;
            FOR_EACH (Value *, merge, builder->merges[(*next)->index])
                (*merge)->inputs.items[edge] = read_register(builder, (*merge)->reg);
        }
    }
}

static void name_values(Builder *builder) {
    Arena *arena = builder->arena;
    const Cfg *cfg = builder->flow->cfg;
    CfgBlocks *children = NEW_ARRAY(arena, CfgBlocks, cfg->blocks.count);
    for (int i = cfg->blocks.count - 1; i > 0; i--)
        VEC_PUSH(arena, &children[cfg->blocks.items[i]->dominator->index], cfg->blocks.items[i]);
    int *marks = NEW_ARRAY(arena, int, cfg->blocks.count);
    CfgBlock *block = cfg->blocks.items[0];
    FOR_EACH (PtxVariable *, param, cfg->function->params)
        for (int i = 0; i < (*param)->register_count; i++)
            define(builder,
                   new_value(arena, VALUE_ARGUMENT, (*param)->register_index + i, block, 0));
    name_block(builder, block);
    while (block) {
        CfgBlocks *waiting = &children[block->index];
        if (waiting->count) {
            block = waiting->items[--waiting->count];
            marks[block->index] = builder->replaced.count;
            name_block(builder, block);
        } else {
            undefine_until(builder, marks[block->index]);
            block = block->dominator;
        }
    }
}

Flow *flow_build(Arena *arena, const PtxFunction *function) {
    int count = function->instructions.count;
    Flow *flow = NEW(arena, Flow);
    *flow = (Flow){function, cfg_build(arena, function), .ops = NEW_ARRAY(arena, Op, count)};
    Builder builder = {
        .arena = arena,
        .flow = flow,
        .reads = NEW_ARRAY(arena, Registers, count),
        .writes = NEW_ARRAY(arena, Registers, count),
        .merges = NEW_ARRAY(arena, Values, flow->cfg->blocks.count),
        .current = NEW_ARRAY(arena, Value *, function->registers.count),
    };
    describe_ops(&builder);
    place_merges(&builder);
    name_values(&builder);
    return flow;
}

const PtxOperand *op_operand(const Op *op, int n) {
    static const PtxOperand missing = {.kind = PTX_SINK};
    return n < op->instruction->operands.count ? &op->instruction->operands.items[n] : &missing;
}

Value *op_value(const Op *op, const PtxOperand *operand) {
    if (operand->kind == PTX_ADDRESS)
        operand = operand->elements.items;
    if (operand->kind != PTX_REGISTER)
        return NULL;
    FOR_EACH (Value *, value, op->reads)
        if ((*value)->reg == operand->index)
            return *value;
    return NULL;
}

const Op *flow_branch(const Flow *flow, const CfgBlock *block) {
    if (block->successors.count < 2 || block->end == block->first)
        return NULL;
    const Op *last = &flow->ops[block->end - 1];
    return branch_condition(last) ? last : NULL;
}

Value *branch_condition(const Op *branch) {
    Value *index = branch->opcode == IS_brx ? op_value(branch, op_operand(branch, 0)) : NULL;
    return index ? index : branch->guard;
}

bool edge_is_taken_when_true(const Op *branch, const CfgBlock *to) {
    return (to == branch->block->successors.items[0]) != branch->instruction->guard_negated;
}

const Value *value_source(const Value *value) {
    while (value->kind == VALUE_RESULT && value->op->opcode == IS_mov && value->inputs.count &&
           op_operand(value->op, 0)->kind == PTX_REGISTER &&
           op_operand(value->op, 1)->kind == PTX_REGISTER && !op_operand(value->op, 1)->negated)
        value = value->inputs.items[0];
    return value;
}

bool *flow_slice(Arena *arena, const Flow *flow, Values roots) {
    bool *within = NEW_ARRAY(arena, bool, flow->values.count);
    Values work = {0};
    FOR_EACH (Value *, root, roots)
        VEC_PUSH(arena, &work, *root);
    while (work.count) {
        const Value *value = work.items[--work.count];
        if (within[value->index])
            continue;
        within[value->index] = true;
        FOR_EACH (Value *, input, value->inputs)
            VEC_PUSH(arena, &work, *input);
    }
    return within;
}
