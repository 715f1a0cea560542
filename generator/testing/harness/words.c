/* Numbers and cases as messages show them. */
#include "generator/testing/harness/cases.h"

#include <stdlib.h>

const char *constant_text(Arena *arena, ScalarType type, Constant value) {
    if (!type_is_float(type))
        return type == TYPE_U64 ? string_format(arena, "%llu", (unsigned long long)value.integer)
                                : string_format(arena, "%lld", (long long)value.integer);
    const char *text = "nan";
    for (int digits = 6; digits <= 17 && !isnan(value.real); digits++) {
        text = string_format(arena, "%.*g", digits, value.real);
        if (real_round(type, strtod(text, NULL)) == real_round(type, value.real))
            break;
    }
    return text;
}

const char *case_arguments_text(Arena *arena, const Kernel *kernel, const Case *test) {
    Text text = {.arena = arena};
    FOR_EACH (const Param *const, item, kernel->params) {
        const Param *param = *item;
        ScalarType type = param->kind == PARAM_DIM ? TYPE_I64 : param->type.scalar;
        if (!param_is_tensor(param))
            text_printf(&text, "%s%s=%s", text.length ? ", " : "", param->name,
                        constant_text(arena, type, test->arguments[param->index].value));
    }
    return text_string(&text);
}
