#include "generator/ir/ops.h"

#include <string.h>

const OpInfo op_table[VALUE_KIND_COUNT] = {
#define X(kind, name, signature, attribute, traits) {name, signature, WITH_##attribute, traits},
    OPS(X)
#undef X
};

int least_operands(ValueKind kind) {
    const char *signature = op_table[kind].signature;
    return (int)strlen(signature) - (strchr(signature, '*') ? 2 : 0);
}
