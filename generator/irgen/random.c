/* Builds `random_bits`: Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random
 * numbers: as easy as 1, 2, 3" (2011).
 *
 * It is plain arithmetic. Four neighbouring elements have one counter, so in a thread that holds
 * all four their rounds are the same values, and the launcher works out the keys. */
#include "generator/irgen/builder.h"

enum { ROUNDS = 10 };

static const int64_t multipliers[2] = {0xd2511f53, 0xcd9e8d57};
static const int64_t key_steps[2] = {0x9e3779b9, 0xbb67ae85};

static void split_words(Graph *graph, Value *whole, Value **words) {
    words[0] = cast(graph, TYPE_U32, whole);
    words[1] = cast(graph, TYPE_U32, with_integer(graph, OP_SHR, whole, 32));
}

static void run_round(Graph *graph, Value **counter, Value *const *key) {
    Value *products[2][2];
    for (size_t i = 0; i < 2; i++) {
        Value *factors[4] = {counter[2 * i], integer(graph, TYPE_U32, multipliers[i])};
        split_words(graph, operate(graph, OP_MUL_WIDE, TYPE_U64, factors), products[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        Value *mixed = binary(graph, OP_XOR, counter[2 * i + 1], key[i]);
        counter[2 * i] = binary(graph, OP_XOR, products[1 - i][1], mixed);
        counter[2 * i + 1] = products[1 - i][0];
    }
}

Value *build_random_bits(Graph *graph, Value *seed, Value *offset, Value *index) {
    Value *key[2], *counter[4];
    split_words(graph, seed, key);
    split_words(graph, with_integer(graph, OP_SHR, index, 2), counter);
    split_words(graph, offset, counter + 2);
    for (int round = 0; round < ROUNDS; round++) {
        run_round(graph, counter, key);
        for (int i = 0; i < 2; i++)
            key[i] = with_integer(graph, OP_ADD, key[i], key_steps[i]);
    }
    Value *word = cast(graph, TYPE_I32, index);
    Value *even = with_integer(graph, OP_EQ, with_integer(graph, OP_AND, word, 1), 0);
    Value *low = with_integer(graph, OP_EQ, with_integer(graph, OP_AND, word, 2), 0);
    return where(graph, low, where(graph, even, counter[0], counter[1]),
                 where(graph, even, counter[2], counter[3]));
}
