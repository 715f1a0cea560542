/* Every thread of a block must reach a barrier, or none. So no barrier may lie between a branch
 * that parts the threads and the place where its sides meet again, its post-dominator.
 *
 * Two kinds of barrier are meant for parted threads. One with a count of threads needs only whole
 * warps. One that is not `.aligned` may be reached at different instructions, one on each side.
 *
 * Inside such sides the warps have roles, and may be told what to do next through memory, as in
 * Triton's warp specialisation. How many barriers each then passes is for the sanitizer to see. */
#include "verifier/check/checker.h"

typedef struct Side {
    const CfgBlock *start;
    const Op *barrier; /* the first before the sides meet that the branch puts at risk */
    bool has_barrier;  /* of any kind, before they meet */
} Side;

typedef struct Walker {
    Checker *checker;
    int *visited; /* by block, the latest walk that came to it */
    int walks;
    CfgBlocks found;
    bool *blamed;   /* by instruction: a barrier that has had its finding */
    bool *has_role; /* by block: other warps may be at barriers elsewhere */
} Walker;

/* Finds the blocks that can be reached from `start` without entering `stop`. */
static void walk(Walker *walker, const CfgBlock *start, const CfgBlock *stop) {
    walker->walks++;
    walker->found.count = 0;
    if (start == stop)
        return;
    walker->visited[start->index] = walker->walks;
    VEC_PUSH(walker->checker->scratch, &walker->found,
             walker->checker->flow->cfg->blocks.items[start->index]);
    for (int i = 0; i < walker->found.count; i++) {
        const CfgBlock *block = walker->found.items[i];
        FOR_EACH (CfgBlock *, next, block->successors) {
            if (*next == stop || walker->visited[(*next)->index] == walker->walks)
                continue;
            walker->visited[(*next)->index] = walker->walks;
            VEC_PUSH(walker->checker->scratch, &walker->found, *next);
        }
    }
}

static bool is_aligned(const Op *barrier) {
    return barrier->opcode != IS_barrier || ptx_has_modifier(barrier->instruction, "aligned");
}

/* Whether it is certain that a condition parts the threads of some warp. */
static bool parts_a_warp(const Checker *checker, const Op *decider, const Value *condition) {
    Sample sample = sample_value(checker->threads, condition, decider->block, (Iteration){0});
    return checker->conditions[decider - checker->flow->ops] & BY_LANE &&
           sample.trust == TRUST_EXACT && !sample.varying_loops;
}

static bool is_at_risk(const Checker *checker, const Op *op, const Op *decider,
                       const Value *condition) {
    Meeting meeting = checker->meetings[op - checker->flow->ops];
    return meeting == MEETS_BLOCK || (meeting == MEETS_SOME && op->opcode == IS_bar &&
                                      parts_a_warp(checker, decider, condition));
}

static bool is_told_by_role(const Walker *walker, const Op *op, const Op *branch) {
    const Checker *checker = walker->checker;
    return walker->has_role[branch->block->index] && !is_aligned(op) &&
           !(checker->conditions[branch - checker->flow->ops] & BY_LANE) &&
           sample_value(checker->threads, branch_condition(branch), branch->block, (Iteration){0})
                   .trust >= TRUST_DATA;
}

static Side survey_side(Walker *walker, const Op *branch, const CfgBlock *start) {
    const Checker *checker = walker->checker;
    Side side = {.start = start};
    walk(walker, start, branch->block->post_dominator);
    FOR_EACH (CfgBlock *, block, walker->found) {
        for (int i = (*block)->first; i < (*block)->end; i++) {
            const Op *op = &checker->flow->ops[i];
            side.has_barrier |= checker->meetings[i] == MEETS_BLOCK;
            if (!side.barrier && checker->meetings[i] &&
                is_at_risk(checker, op, branch, branch_condition(branch)) &&
                !is_told_by_role(walker, op, branch))
                side.barrier = op;
        }
    }
    return side;
}

/* Whether threads that start here leave, with no more barriers and no work in common with those at
 * the barrier. */
static bool only_leaves(Walker *walker, const CfgBlock *start, const Op *barrier) {
    const Checker *checker = walker->checker;
    walk(walker, barrier->block, NULL);
    int after_barrier = walker->walks;
    int *earlier = arena_copy(checker->scratch, walker->visited,
                              sizeof(int) * (size_t)checker->flow->cfg->blocks.count);
    walk(walker, start, NULL);
    FOR_EACH (CfgBlock *, block, walker->found) {
        for (int i = (*block)->first; i < (*block)->end; i++) {
            Opcode opcode = checker->flow->ops[i].opcode;
            bool is_work = opcode != IS_ret && opcode != IS_exit && opcode != IS_bra;
            if (checker->meetings[i] == MEETS_BLOCK ||
                (is_work && earlier[(*block)->index] == after_barrier))
                return false;
        }
    }
    return true;
}

static void report_branch(Walker *walker, const Op *branch, const Side *side, const Side *other) {
    Checker *checker = walker->checker;
    const Op *barrier = side->barrier;
    const char *condition = register_name(checker, branch_condition(branch));
    const char *what = barrier->opcode == IS_call ? "barrier in the call" : "barrier";
    if (only_leaves(walker, other->start, barrier)) {
        report(checker, FINDING_EXIT_BEFORE_BARRIER, branch,
               "%s differs between threads, so some may leave here while others wait at the %s "
               "on line %d",
               condition, what, barrier->instruction->line);
    } else if (!walker->blamed[barrier - checker->flow->ops]) {
        walker->blamed[barrier - checker->flow->ops] = true;
        report(checker, FINDING_DIVERGENT_BARRIER, barrier,
               "only some threads may reach this %s: the branch on line %d goes by %s, which "
               "differs between threads",
               barrier->opcode == IS_call ? "call, which holds a barrier" : "barrier",
               branch->instruction->line, condition);
    }
}

static void check_branch(Walker *walker, const Op *branch) {
    const Cfg *cfg = walker->checker->flow->cfg;
    VEC(Side) sides = {0};
    FOR_EACH (CfgBlock *, next, branch->block->successors)
        if ((*next)->post_dominator || *next == cfg->exit)
            VEC_PUSH(walker->checker->scratch, &sides, survey_side(walker, branch, *next));
    /* A side with no barrier of its own is the plainest witness, so those are tried first. */
    for (int with_barrier = 0; with_barrier < 2; with_barrier++) {
        FOR_EACH (const Side, other, sides) {
            FOR_EACH (const Side, side, sides) {
                if (!side->barrier || side->start == other->start ||
                    other->has_barrier != with_barrier ||
                    (other->has_barrier && !is_aligned(side->barrier)))
                    continue;
                report_branch(walker, branch, side, other);
                return;
            }
        }
    }
}

/* Marks the sides of a branch if each has a barrier of the whole block that is not `.aligned`. */
static void find_roles(Walker *walker, const Op *branch) {
    FOR_EACH (CfgBlock *, next, branch->block->successors) {
        Side side = survey_side(walker, branch, *next);
        if (!side.has_barrier || (side.barrier && is_aligned(side.barrier)))
            return;
    }
    FOR_EACH (CfgBlock *, next, branch->block->successors) {
        walk(walker, *next, branch->block->post_dominator);
        FOR_EACH (CfgBlock *, block, walker->found)
            walker->has_role[(*block)->index] |= *block != branch->block;
    }
}

static void check_guard(Checker *checker, const Op *barrier) {
    if (!is_at_risk(checker, barrier, barrier, barrier->guard))
        return;
    report(checker, FINDING_DIVERGENT_BARRIER, barrier,
           "only some threads may reach this barrier: its guard %s differs between threads",
           register_name(checker, barrier->guard));
}

void check_barriers(Checker *checker) {
    const Flow *flow = checker->flow;
    Walker walker = {
        .checker = checker,
        .visited = NEW_ARRAY(checker->scratch, int, flow->cfg->blocks.count),
        .blamed = NEW_ARRAY(checker->scratch, bool, flow->function->instructions.count),
        .has_role = NEW_ARRAY(checker->scratch, bool, flow->cfg->blocks.count),
    };
    FOR_EACH_OP (op, flow)
        if (checker->conditions[op - flow->ops] && !op->block->dead &&
            op == flow_branch(flow, op->block) && op->block->post_dominator)
            find_roles(&walker, op);
    FOR_EACH_OP (op, flow) {
        if (!checker->conditions[op - flow->ops] || op->block->dead)
            continue;
        if (op != flow_branch(flow, op->block))
            check_guard(checker, op);
        else if (op->block->post_dominator)
            check_branch(&walker, op);
    }
}
