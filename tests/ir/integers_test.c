/* The simplifier, ranges and known bits, and the legalizer, against operation_fold.
 *
 * A trial builds a random DAG twice over: as values of the IR, which are simplified as they are
 * made, and as plain numbers at some samples of its leaves. Each value must give those numbers, and
 * everything that it is made of must lie within its known. Pass a number to run that many trials.
 */
#include "generator/testing/harness/random.h"
#include "generator/transforms/passes.h"
#include "tests/unit.h"

#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 12, NODES = 40 };

static int trials = 8000;

typedef struct Node {
    Value *value;
    Constant samples[SAMPLES];
} Node;

typedef struct Trial {
    int seed;
    Random random;
    Arena arena;
    Graph *graph;
    ValueMap samples;        /* of each value that has been worked out */
    bool ruled_out[SAMPLES]; /* by what has been assumed */
    VEC(Node) nodes;
} Trial;

#define PICK(trial, array) (array)[random_below(&(trial)->random, COUNT_OF(array))]

static bool chance(Trial *trial, int one_in) {
    return random_below(&trial->random, one_in) == 0;
}

/* ---- Working out the IR ---- */

static Constant fold(const Value *value, const Constant *operands) {
    ScalarType types[4];
    for (int i = 0; i < value->count; i++)
        types[i] = value->operands[i]->type;
    int64_t a = operands[0].integer, b = operands[value->count > 1].integer;
    Constant result;
    switch (value->operation) {
    case OP_MUL_WIDE: return constant_from_bits(value->type, (uint64_t)a * (uint64_t)b);
    case OP_QUOTIENT: /* PTX leaves these two undefined */
        assert_true(b != 0);
        assert_false(type_is_signed(value->type) && b == -1 && a == known_of_type(value->type).low);
        return constant_from_bits(value->type, value->type == TYPE_U64 ? (uint64_t)a / (uint64_t)b
                                                                       : (uint64_t)(a / b));
    case OP_DOT4_ADD:
        assert_true(operation_fold(OP_DOT4, TYPE_I32, types, operands, &result));
        return constant_from_bits(TYPE_I32, (uint64_t)(result.integer + operands[2].integer));
    default:
        assert_true(operation_fold(value->operation, value->type, types, operands, &result));
        return result;
    }
}

static const Constant *samples_of(Trial *trial, const Value *value) {
    Constant *samples = value_map_get(&trial->samples, value);
    if (samples)
        return samples;
    samples = NEW_ARRAY(&trial->arena, Constant, SAMPLES);
    for (int at = 0; at < SAMPLES; at++) {
        Constant operands[4] = {0};
        for (int i = 0; i < value->count; i++)
            operands[i] = samples_of(trial, value->operands[i])[at];
        if (!trial->ruled_out[at])
            samples[at] = is_constant(value)              ? value->constant
                          : value->kind == VALUE_POSITION ? operands[0]
                                                          : fold(value, operands);
    }
    value_map_set(&trial->samples, value, samples);
    return samples;
}

static void show(Trial *trial, Value *root, int at) {
    ValueList parts = reachable_values(trial->graph, &root, 1);
    FOR_EACH (Value *, item, parts) {
        const Value *part = *item;
        fprintf(stderr, "%%%d = %s %s", part->id, type_name(part->type),
                part->kind == VALUE_OPERATION ? operation_spelling(part->operation)
                : part->count                 ? "position"
                                              : "leaf");
        for (int i = 0; i < part->count; i++)
            fprintf(stderr, " %%%d", part->operands[i]->id);
        fprintf(stderr, " is %lld, known %lld..%lld & %llx\n",
                (long long)samples_of(trial, part)[at].integer, (long long)part->known.low,
                (long long)part->known.high, (unsigned long long)part->known.ones);
    }
}

/* Whether the answers about its form are true of a sample. */
static bool has_its_form(Trial *trial, const Node *node, int at) {
    int64_t base, number = node->samples[at].integer;
    const Value *digit = leading_digit(node->value, &base);
    if (digit &&
        (uint64_t)number / (uint64_t)base != (uint64_t)samples_of(trial, digit)[at].integer)
        return false;
    FOR_EACH (const Node, limit, trial->nodes) {
        if (limit->value->type == TYPE_I64 && node->value->type == TYPE_I64 && number &&
            (number < 0 || number >= limit->samples[at].integer) &&
            known_zero_or_below(node->value, limit->value))
            return false;
    }
    return true;
}

static void check_node(Trial *trial, const Node *node, const char *origin) {
    ValueList parts = reachable_values(trial->graph, &node->value, 1);
    for (int at = 0; at < SAMPLES; at++) {
        if (trial->ruled_out[at])
            continue;
        bool right = samples_of(trial, node->value)[at].integer == node->samples[at].integer;
        right &= has_its_form(trial, node, at);
        FOR_EACH (Value *, part, parts) {
            Known known = (*part)->known;
            int64_t number = samples_of(trial, *part)[at].integer;
            right &= known.low <= number && number <= known.high;
            right &= !((uint64_t)number & ~known.ones);
        }
        if (!right) {
            show(trial, node->value, at);
            fail_msg("trial %d: %s should be %lld, with all its parts within their known",
                     trial->seed, origin, (long long)node->samples[at].integer);
        }
    }
}

/* ---- Leaves ---- */

/* Small, or near a power of two, or anything. */
static uint64_t edgy_number(Trial *trial) {
    static const int edges[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 30, 31, 31, 32, 62, 63, 63};
    uint64_t number = (uint64_t)1 << PICK(trial, edges);
    if (chance(trial, 10))
        number = random_bits(&trial->random) >> random_below(&trial->random, 64);
    if (chance(trial, 2))
        number += (uint64_t)random_below(&trial->random, 5) - 2;
    return chance(trial, 5) ? 0 - number : number;
}

static Node number_node(Trial *trial, ScalarType type, uint64_t bits) {
    Constant constant = constant_from_bits(type, bits);
    Node node = {.value = constant_value(trial->graph, type, constant)};
    for (int at = 0; at < SAMPLES; at++)
        node.samples[at] = constant;
    return node;
}

static Node constant_node(Trial *trial, ScalarType type) {
    return number_node(trial, type, type == TYPE_BOOL ? chance(trial, 2) : edgy_number(trial));
}

/* Its known are at most just what its samples show, so the ends of its range are among those. */
static Node leaf_node(Trial *trial, ScalarType type) {
    ValueKind kind = chance(trial, 2) ? VALUE_PARAM : VALUE_SPECIAL; /* fixed, or not */
    Node node = {
        .value = pure_value(trial->graph,
                            (Value){kind, type, .constant.integer = trial->graph->value_count})};
    int zeros = chance(trial, 2) ? 0 : random_below(&trial->random, 6);
    int spread = chance(trial, 4) ? 0 : 2 << random_below(&trial->random, 6);
    uint64_t base = chance(trial, 2) ? 0 : edgy_number(trial);
    uint64_t kept = chance(trial, 3) ? (uint64_t)known_of_type(type).high : UINT64_MAX;
    Known known = {INT64_MAX, INT64_MIN, 0};
    Constant *samples = NEW_ARRAY(&trial->arena, Constant, SAMPLES);
    for (int at = 0; at < SAMPLES; at++) {
        uint64_t bits =
            spread ? base + (uint64_t)random_below(&trial->random, spread) : edgy_number(trial);
        bits = type == TYPE_BOOL ? chance(trial, 2) : bits << zeros & kept;
        node.samples[at] = samples[at] = constant_from_bits(type, bits);
        known.low = samples[at].integer < known.low ? samples[at].integer : known.low;
        known.high = samples[at].integer > known.high ? samples[at].integer : known.high;
        known.ones |= (uint64_t)samples[at].integer;
    }
    known.low = chance(trial, 8) ? INT64_MIN : known.low;
    known.high = chance(trial, 8) ? INT64_MAX : known.high;
    known.ones = chance(trial, 4) ? UINT64_MAX : known.ones;
    refine_known(node.value, known);
    value_map_set(&trial->samples, node.value, samples);
    VEC_PUSH(&trial->arena, &trial->nodes, node);
    return node;
}

/* Mostly a recent one, so that rules meet chains. */
static Node operand_node(Trial *trial, ScalarType type) {
    for (int i = trial->nodes.count - 1; i >= 0 && !chance(trial, 20); i--) {
        if (trial->nodes.items[i].value->type == type && chance(trial, 2))
            return trial->nodes.items[i];
    }
    return chance(trial, 4) ? constant_node(trial, type) : leaf_node(trial, type);
}

/* ---- Operations ---- */

static Node apply(Trial *trial, Operation operation, ScalarType type, const Node *operands) {
    Value *values[4] = {0};
    ScalarType types[4] = {0};
    int count = operation_operands(operation);
    for (int i = 0; i < count; i++)
        values[i] = operands[i].value, types[i] = values[i]->type;
    Node node = {.value = operate(trial->graph, operation, type, values)};
    assert_int_equal(node.value->type, type);
    for (int at = 0; at < SAMPLES; at++) {
        Constant constants[4] = {0};
        for (int i = 0; i < count; i++)
            constants[i] = operands[i].samples[at];
        assert_true(operation_fold(operation, type, types, constants, &node.samples[at]));
    }
    check_node(trial, &node,
               string_format(&trial->arena, "`%s` of %%%d and %%%d", operation_spelling(operation),
                             values[0]->id, values[count - 1]->id));
    VEC_PUSH(&trial->arena, &trial->nodes, node);
    return node;
}

static const ScalarType wide_types[] = {TYPE_I32, TYPE_U32, TYPE_I64, TYPE_U64};

static void add_arithmetic(Trial *trial, ScalarType type) {
    static const Operation operations[] = {
        OP_ADD, OP_ADD, OP_ADD, OP_SUB, OP_MUL, OP_MUL, OP_DIV, OP_MOD, OP_CEIL_DIV,
        OP_NEG, OP_AND, OP_AND, OP_OR,  OP_XOR, OP_NOT, OP_SHL, OP_SHR, OP_SHR,
        OP_EQ,  OP_NE,  OP_LT,  OP_LT,  OP_LE,  OP_MIN, OP_MAX, OP_ABS};
    static const Operation logic[] = {OP_AND, OP_OR, OP_XOR, OP_NOT};
    Operation operation = type == TYPE_BOOL ? PICK(trial, logic) : PICK(trial, operations);
    ScalarType second = operation == OP_SHL || operation == OP_SHR ? PICK(trial, wide_types) : type;
    Node operands[4] = {operand_node(trial, type)};
    operands[1] = chance(trial, 2) ? constant_node(trial, second) : operand_node(trial, second);
    apply(trial, operation, operation_is_comparison(operation) ? TYPE_BOOL : type, operands);
}

static void add_conversion(Trial *trial, ScalarType type) {
    Node operands[4] = {operand_node(trial, type)};
    for (int left = random_below(&trial->random, 3); left >= 0; left--) {
        ScalarType to =
            left ? (ScalarType)random_below(&trial->random, TYPE_U64 + 1) : PICK(trial, wide_types);
        to = type_is_coded(to) ? TYPE_U8 : to; /* which the IR does not have */
        bool same_size = type_bytes(to) == type_bytes(operands[0].value->type);
        operands[0] = apply(trial, same_size && chance(trial, 2) ? OP_BITS : OP_CAST, to, operands);
    }
}

static void assume_node(Trial *trial, const Node *condition) {
    if (!condition->samples[0].integer) /* the first sample is always kept */
        return;
    for (int at = 0; at < SAMPLES; at++)
        trial->ruled_out[at] |= !condition->samples[at].integer;
    assume(condition->value);
    assume_differences(trial->graph, condition->value);
    FOR_EACH (Node, node, trial->nodes)
        check_node(trial, node, "after an assumption, this");
}

static void add_assumption(Trial *trial) {
    Node condition = operand_node(trial, TYPE_BOOL);
    assume_node(trial, &condition);
}

/* `x % n == 0` and `x & n == 0` are what guards say. */
static void add_divisibility(Trial *trial, ScalarType type) {
    Node operands[4] = {operand_node(trial, type)};
    operands[1] = constant_node(trial, type);
    operands[0] = apply(trial, chance(trial, 2) ? OP_MOD : OP_AND, type, operands);
    operands[1] = (Node){.value = integer(trial->graph, type, 0)};
    apply(trial, OP_EQ, TYPE_BOOL, operands);
    add_assumption(trial);
}

/* A position below `high`, and mostly at an end of its range. Samples with no room are ruled out.
 */
static bool add_position(Trial *trial, const Node *high, Node *node) {
    ScalarType type = high->value->type;
    int zeros = random_below(&trial->random, 4);
    Constant *samples = NEW_ARRAY(&trial->arena, Constant, SAMPLES);
    if (high->samples[0].integer <= 0)
        return false;
    for (int at = 0; at < SAMPLES; at++) {
        uint64_t room = (uint64_t)high->samples[at].integer;
        trial->ruled_out[at] |= high->samples[at].integer <= 0;
        if (!trial->ruled_out[at])
            samples[at].integer =
                (int64_t)((chance(trial, 2) ? room - 1 : edgy_number(trial) % room) >>
                          zeros << zeros);
    }
    Value *bare = pure_value(
        trial->graph, (Value){VALUE_SPECIAL, type, .constant.integer = trial->graph->value_count});
    refine_known(bare, (Known){INT64_MIN, INT64_MAX, UINT64_MAX << zeros});
    value_map_set(&trial->samples, bare, samples);
    node->value = position(trial->graph, bare, integer(trial->graph, type, 0), high->value);
    memcpy(node->samples, samples, sizeof node->samples);
    VEC_PUSH(&trial->arena, &trial->nodes, *node);
    return true;
}

static Node apply_to(Trial *trial, Operation operation, Node a, Node b) {
    return apply(trial, operation, operation_is_comparison(operation) ? TYPE_BOOL : a.value->type,
                 (Node[4]){a, b});
}

/* What masks ask of a position: what is left after it, its tile, and where it is in a longer range.
 */
static void add_range_questions(Trial *trial, ScalarType type) {
    Node high = operand_node(trial, type), other = operand_node(trial, type), at;
    if (type == TYPE_U64 || !add_position(trial, &high, &at))
        return;
    apply_to(trial, OP_SUB, high, at);
    Node divisor = constant_node(trial, type);
    Node tile = apply_to(trial, chance(trial, 4) ? OP_CEIL_DIV : OP_DIV, at, divisor);
    divisor = chance(trial, 4) ? constant_node(trial, type) : divisor;
    apply_to(trial, OP_LT, tile,
             apply_to(trial, chance(trial, 2) ? OP_CEIL_DIV : OP_DIV, high, divisor));
    if (chance(trial, 2)) /* so that the two are often equal */
        other = apply_to(trial, OP_MAX, high, other);
    Node ordered = apply_to(trial, chance(trial, 2) ? OP_LE : OP_LT, high, other);
    if (chance(trial, 2))
        assume_node(trial, &ordered);
    apply_to(trial, OP_SUB, other, high);
    apply_to(trial, OP_SUB, apply_to(trial, OP_ADD, at, other), high);
}

/* Cuts a small value's range in two, and asks what follows on each side. */
static void check_consequences(Trial *trial) {
    Node subject = operand_node(trial, TYPE_I64);
    subject = apply_to(trial, OP_AND, subject, number_node(trial, TYPE_I64, 15));
    Node tests[2];
    for (int i = 0; i < 2; i++) {
        Node limit = number_node(trial, TYPE_I64, (uint64_t)random_below(&trial->random, 16));
        Operation operation = chance(trial, 2) ? OP_LT : OP_LE;
        tests[i] = chance(trial, 2) ? apply_to(trial, operation, subject, limit)
                                    : apply_to(trial, operation, limit, subject);
    }
    for (int at = 0; at < SAMPLES; at++) {
        if (!trial->ruled_out[at] && !tests[0].samples[at].integer)
            assert_false(follows_from(trial->graph, tests[0].value, tests[1].value,
                                      tests[1].samples[at].integer));
    }
}

static void add_node(Trial *trial, ScalarType type) {
    Node operands[4] = {0};
    switch (random_below(&trial->random, 32)) {
    case 0:
    case 1:
    case 2: add_conversion(trial, type); break;
    case 3: add_assumption(trial); break;
    case 4: add_divisibility(trial, type); break;
    case 5:
    case 6: add_arithmetic(trial, TYPE_BOOL); break;
    case 7:
        type = chance(trial, 4) ? TYPE_BOOL : type;
        for (int i = 0; i < 3; i++)
            operands[i] = operand_node(trial, i ? type : TYPE_BOOL);
        apply(trial, OP_WHERE, type, operands);
        break;
    case 8:
        for (int i = 0; i < 2; i++)
            operands[i] = operand_node(trial, chance(trial, 2) ? TYPE_I32 : TYPE_U32);
        apply(trial, OP_DOT4, TYPE_I32, operands);
        break;
    case 9: add_range_questions(trial, type); break;
    case 10: check_consequences(trial); break;
    default: add_arithmetic(trial, type); break;
    }
}

static void start_trial(Trial *trial, int seed) {
    *trial = (Trial){.seed = seed, .random = {(uint64_t)seed}};
    trial->graph = new_graph(&trial->arena);
    trial->samples.arena = &trial->arena;
}

static void check_legalized(Trial *trial) {
    Graph *graph = trial->graph;
    FOR_EACH (Node, node, trial->nodes)
        pinned_value(graph, (Value){VALUE_SHARED_STORE, node->value->type, OPERANDS(node->value)});
    legalize_operations(&(Unit){.graph = graph});
    for (int i = 0; i < trial->nodes.count; i++) {
        Node *node = &trial->nodes.items[i];
        node->value = graph->body->ops.items[i]->operands[0];
        check_node(trial, node, "once legalized, this");
    }
}

TEST(random_arithmetic_keeps_its_value_and_its_known) {
    for (int seed = 0; seed < trials; seed++) {
        Trial trial;
        start_trial(&trial, seed);
        ScalarType usual = PICK(&trial, wide_types);
        while (trial.nodes.count < NODES)
            add_node(&trial, chance(&trial, 6) ? PICK(&trial, wide_types) : usual);
        check_legalized(&trial);
        arena_release(&trial.arena);
    }
}

TEST(a_product_that_wraps_all_its_bits_away_is_zero) {
    Trial trial;
    start_trial(&trial, 0);
    Value *even = with_integer(trial.graph, OP_MUL, special(trial.graph, "%tid.x", 31), 2);
    Value *other = with_integer(trial.graph, OP_MAX, even, 2);
    assert_true(is_number(with_integer(trial.graph, OP_MUL, other, INT32_MIN), 0));
    arena_release(&trial.arena);
}

static Node natural_leaf(Trial *trial, ValueKind kind, int64_t low, const Constant *samples) {
    Node node = {.value = pure_value(trial->graph, (Value){.kind = kind, .type = TYPE_I32})};
    memcpy(node.samples, samples, sizeof node.samples);
    refine_known(node.value, (Known){low, INT32_MAX, UINT64_MAX});
    value_map_set(&trial->samples, node.value, (void *)samples);
    return node;
}

/* A rounded reciprocal goes wrong first just below the last multiples of the divisor. */
TEST(division_by_a_fixed_divisor_is_an_exact_multiplication) {
    for (int seed = 0; seed < trials; seed++) {
        Trial trial;
        start_trial(&trial, seed);
        Constant dividends[SAMPLES], divisors[SAMPLES];
        for (int at = 0; at < SAMPLES; at++) {
            int64_t divisor = at < 4 ? seed + 1 : (int64_t)(edgy_number(&trial) % INT32_MAX) + 1;
            int64_t last = INT32_MAX / divisor * divisor;
            divisors[at].integer = divisor;
            dividends[at].integer = (int64_t[]){last - 1, last, INT32_MAX, divisor - 1}[at % 4];
        }
        Node operands[4] = {natural_leaf(&trial, VALUE_SPECIAL, 0, dividends)};
        operands[1] = natural_leaf(&trial, VALUE_PARAM, 1, divisors);
        apply(&trial, OP_DIV, TYPE_I32, operands);
        apply(&trial, OP_MOD, TYPE_I32, operands);
        apply(&trial, OP_CEIL_DIV, TYPE_I32, operands);
        check_legalized(&trial);
        ValueList parts = reachable_values(trial.graph, &trial.nodes.items[0].value, 1);
        FOR_EACH (Value *, part, parts)
            assert_false(is_operation(*part, OP_QUOTIENT));
        arena_release(&trial.arena);
    }
}

int main(int count, char **arguments) {
    if (count > 1)
        trials = (int)strtol(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_arithmetic_keeps_its_value_and_its_known),
        cmocka_unit_test(a_product_that_wraps_all_its_bits_away_is_zero),
        cmocka_unit_test(division_by_a_fixed_divisor_is_an_exact_multiplication),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
