/* Prints docs/catalogue.md from the shipped specs, whose paths are its arguments, in order. */
#include "generator/frontend/spec.h"

#include <stdio.h>
#include <string.h>

/* The name of the folder that a spec is in. */
static const char *family_of(Arena *arena, const char *path) {
    char *folder = string_copy(arena, path);
    *strrchr(folder, '/') = 0;
    return strrchr(folder, '/') ? strrchr(folder, '/') + 1 : folder;
}

/* Strides that run to lines are left to the header. */
static const char *kind_of(Arena *arena, const Param *param) {
    if (!param_is_tensor(param))
        return param->kind == PARAM_DIM ? "dim" : type_name(param->type.scalar);
    const char *text = param->declaration, *strides = strstr(text, " strides");
    return strides && strlen(strides) > 100
               ? string_format(arena, "%.*s strides [...]", (int)(strides - text), text)
               : text;
}

/* Neighbours of one kind share a row. */
static void print_params(Arena *arena, const Kernel *kernel) {
    printf("| arguments of `loom_%s` | |\n| --- | --- |\n", kernel->name);
    const char *separator = "| `";
    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = kernel->params.items[i];
        printf("%s%s", separator, param->name);
        separator = ", ";
        if (i + 1 == kernel->params.count ||
            strcmp(kind_of(arena, param), kind_of(arena, kernel->params.items[i + 1])) != 0) {
            printf("` | `%s` |\n", kind_of(arena, param));
            separator = "| `";
        }
    }
}

static void print_spec(Arena *arena, const Spec *spec, const Kernel *first) {
    printf("\n### %s\n\n%s\n\n", spec->name, first->doc);
    print_params(arena, first);
    for (int i = 0; i < first->requirements.count; i++)
        printf("%s`%s`%s", i ? "" : "\nRequires ", first->requirements.items[i].text,
               i + 1 < first->requirements.count ? ", " : ".\n");
    for (int i = 0; first->variant && i < spec->variants.count; i++)
        printf("%s`%s`%s", i ? "" : "\nVariants: ", spec->variants.items[i],
               i + 1 < spec->variants.count ? ", " : ".\n");
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Diagnostics diagnostics = {.text.arena = &arena};
    puts(
        "# Catalogue of the shipped kernels\n\n"
        "This page is made from `specs/` by `cmake --build build --target catalogue`.\n"
        "A kernel `NAME` is declared in `<loom/NAME.h>`, with a launcher `loom_NAME_VARIANT` for\n"
        "each variant. A launcher takes a stream and then the arguments in its table, which shows\n"
        "the first variant. [The kernel library](kernels.md) says how to use and extend them.");
    const char *family = "";
    for (int i = 1; i < argc && !diagnostics.errors; i++) {
        Spec *spec = spec_load(&arena, argv[i], NULL, &diagnostics);
        const Kernel *first =
            spec && spec->name ? spec_kernel(&arena, spec, 0, NULL, &diagnostics) : NULL;
        if (!first)
            continue;
        if (strcmp(family, family_of(&arena, argv[i])) != 0) {
            family = family_of(&arena, argv[i]);
            printf("\n## specs/%s\n", family);
        }
        print_spec(&arena, spec, first);
    }
    fputs(text_string(&diagnostics.text), stderr);
    arena_release(&arena);
    return diagnostics.errors != 0;
}
