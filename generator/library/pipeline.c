#include "generator/library/pipeline.h"

const char *add_target(Arena *arena, CompileOptions *options, const char *name) {
    const Target *target = target_find(name);
    if (!target) {
        Text known = {.arena = arena};
        for (int i = 0; i < target_count; i++)
            text_printf(&known, "%s%s", i ? ", " : "", targets[i].name);
        return string_format(arena, "there is no target `%s`; the targets are %s", name,
                             known.data);
    }
    for (int i = 0; i < options->targets.count; i++) {
        const Target *listed = options->targets.items[i];
        if (listed == target)
            return NULL;
        if (listed > target) {
            options->targets.items[i] = target;
            target = listed;
        }
    }
    VEC_PUSH(arena, &options->targets, target);
    return NULL;
}

const char *variant_names(Arena *arena, const Spec *spec) {
    Text names = {.arena = arena};
    FOR_EACH (const char *const, name, spec->variants)
        text_printf(&names, "%s%s", names.length ? ", " : "", *name ? *name : "none");
    return text_string(&names);
}

const char *select_variants(Arena *arena, const Spec *spec, const char *name,
                            VariantList *variants) {
    for (int i = 0; i < spec->variants.count; i++) {
        const char *own = spec->variants.items[i];
        if (!name || (own && strcmp(own, name) == 0))
            VEC_PUSH(arena, variants, i);
    }
    return variants->count
               ? NULL
               : string_format(arena, "%s has no variant `%s`; it has %s",
                               spec->files.items[0]->path, name, variant_names(arena, spec));
}

const Compiled *compile_spec(Arena *arena, Spec *spec, int variant, const CompileOptions *options,
                             Diagnostics *diagnostics) {
    const Kernel *kernel = schedule_kernel(arena, spec, variant, diagnostics);
    return kernel ? compile_kernel(arena, kernel, options, diagnostics) : NULL;
}
