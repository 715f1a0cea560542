/* The generated header. It holds the kernel's interface and nothing of its code, so that tuning a
 * spec or updating the compiler leaves it as it was, and rebuilds none of its users. */
#include "generator/host/key.h"
#include "generator/host/names.h"

#include "base/map.h"

/* Appends prose to a comment, wrapped, keeping its line breaks. */
static void append_prose(Text *text, const char *prose) {
    while (*prose) {
        size_t length = strcspn(prose, "\n");
        const char *line = comment_safe(text->arena, string_slice(text->arena, prose, length));
        prose += length + (prose[length] != '\0');
        do {
            size_t fits = strlen(line);
            if (fits > 97) {
                fits = 97;
                while (fits && line[fits] != ' ')
                    fits--;
                fits = fits ? fits : strcspn(line + 1, " ") + 1;
            }
            text_printf(text, " *%s%.*s\n", fits ? " " : "", (int)fits, line);
            line += fits + strspn(line + fits, " ");
        } while (*line);
    }
}

/* Many headers may define one record. The guard's value tells a different one from a repeat. */
static void append_record(Text *text, const CUnit *unit, const Record *record) {
    const char *name = global_name(unit, record->name);
    const char *definition = record_definition(unit, record);
    const char *layout = text_key(unit->arena, definition) + 24;
    text_printf(text,
                "#ifndef PTXLOOM_RECORD_%s\n#define PTXLOOM_RECORD_%s 0x%s\n%s"
                "#elif PTXLOOM_RECORD_%s != 0x%s\n"
                "#error \"another header lays out %s differently\"\n#endif\n\n",
                name, name, layout, definition, name, layout, name);
}

static void append_params(Text *text, const CUnit *unit, const Kernel *kernel) {
    const char **names = param_names(unit, kernel);
    int width = 0;
    for (int i = 0; i < kernel->params.count; i++) {
        if (param_is_tensor(kernel->params.items[i]) && (int)strlen(names[i]) > width)
            width = (int)strlen(names[i]);
    }
    for (int i = 0; i < kernel->params.count; i++) {
        if (param_is_tensor(kernel->params.items[i]))
            text_printf(text, " *     %-*s  %s\n", width, names[i],
                        comment_safe(unit->arena, kernel->params.items[i]->declaration));
    }
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        text_printf(text, " *     requires %s\n", comment_safe(unit->arena, requirement->text));
}

static void append_splits(Text *text, const ptxloom_kernel *table) {
    Text dims = {.arena = text->arena};
    for (const ptxloom_param *dim = table->params; dim < table->params + table->param_count;
         dim++) {
        if (dim->split_multiple)
            text_printf(&dims, "%s%s", dims.length ? ", " : "", dim->name);
        if (dim->split_multiple > 1)
            text_printf(&dims, " by %lld", (long long)dim->split_multiple);
    }
    text_printf(text, " *     splits along %s\n", dims.length ? dims.data : "no dim");
}

static void append_launcher(Text *text, const CUnit *unit, const Launcher *launcher) {
    const Kernel *kernel = launcher->kernel;
    const char *name = global_name(unit, kernel->name);
    text_printf(text, "/* %s\n *\n", name);
    append_params(text, unit, kernel);
    append_splits(text, launcher->table);
    text_append(text, " */\n");
    append_signature(text, unit, kernel, false);
    text_append(text, ";\n");
    append_signature(text, unit, kernel, true);
    text_printf(text, ";\nextern const ptxloom_kernel %s_kernel;\n\n", name);
}

static bool has_narrow_tensor(const Kernel *kernel) {
    bool found = false;
    FOR_EACH (const Param *const, param, kernel->params) {
        ElementType type = (*param)->type;
        found |= param_is_tensor(*param) && !type.record &&
                 (type_is_fp8(type.scalar) || (type_is_float(type.scalar) && type.bytes == 2));
    }
    return found;
}

static void append_overloads(Text *text, const CUnit *unit) {
    Text lines = {.arena = unit->arena};
    FOR_EACH (const Launcher, launcher, unit->launchers) {
        if (has_narrow_tensor(launcher->kernel))
            text_printf(&lines, "PTXLOOM_CUDA_OVERLOADS(%s)\n",
                        global_name(unit, launcher->kernel->name));
    }
    if (lines.length)
        text_printf(text, "#ifdef PTXLOOM_CUDA_OVERLOADS\n%s#endif\n\n", lines.data);
}

const char *header_text(const CUnit *unit) {
    Arena *arena = unit->arena;
    const Kernel *first = unit->launchers.items[0].kernel;
    const char *guard = global_name(unit, first->name);
    Text text = {.arena = arena};
    text_printf(&text, GENERATED_MARK "%s. Edit that, not this.\n",
                comment_safe(arena, unit->spec->name));
    if (first->doc) {
        text_append(&text, " *\n");
        append_prose(&text, first->doc);
    }
    text_printf(&text,
                " */\n#ifndef PTXLOOM_HEADER_%s\n#define PTXLOOM_HEADER_%s\n\n"
                "#include <ptxloom/ptxloom.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
                guard, guard);
    Map declared = {.arena = arena};
    FOR_EACH (const Launcher, launcher, unit->launchers) {
        FOR_EACH (const Record *, record, launcher->kernel->records) {
            if (!map_get(&declared, (*record)->name))
                append_record(&text, unit, *record);
            map_put(&declared, (*record)->name, &declared);
        }
    }
    FOR_EACH (const Launcher, launcher, unit->launchers)
        append_launcher(&text, unit, launcher);
    text_append(&text, "#ifdef __cplusplus\n}\n#endif\n\n");
    append_overloads(&text, unit);
    text_append(&text, "#endif\n");
    return text.data;
}
