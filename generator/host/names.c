/* A name that would trip C or C++ gets underscores at its end until it does not. */
#include "generator/host/names.h"

#include "base/map.h"

/* Keywords of both languages, the names that launchers use, and the object-like macros of common
 * headers and compilers that are not covered by a pattern in `trips`. */
static const char reserved[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr"
    " operator or or_eq private protected public register reinterpret_cast requires restrict"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile while xor xor_eq"
    " stream sharding arguments"
    " NULL EOF BUFSIZ I INFINITY NAN HUGE_VAL HUGE_VALF CHAR_BIT EDOM ERANGE EILSEQ EXIT_SUCCESS"
    " EXIT_FAILURE errno stdin stdout stderr complex imaginary noreturn math_errhandling linux"
    " unix i386 M_E M_PI M_LN2 M_SQRT2 B0 IN OUT OPTIONAL CONST VOID TRUE FALSE ERROR DELETE WIN32"
    " near far small interface pascal cdecl ";

/* What a function or a type without a prefix would meet in the C library. */
static const char library[] =
    " main abs div exit free index rand random read write remove select time signal memcpy memset"
    " memmove printf round floor ceil trunc exp exp2 expm1 log log2 log10 log1p pow sqrt cbrt sin"
    " cos tan tanh erf erfc fma fabs fmax fmin fmod hypot gamma lgamma remainder rint nan y0 y1 yn"
    " j0 j1 jn min max assert offsetof std ";

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static bool is_upper(char character) {
    return character >= 'A' && character <= 'Z';
}

bool is_c_identifier(const char *name) {
    const char *at = name;
    while (is_digit(*at) || is_upper(*at) || (*at >= 'a' && *at <= 'z') || *at == '_')
        at++;
    return at > name && !*at && !is_digit(*name);
}

static bool is_listed(const char *list, const char *name) {
    for (const char *at = strstr(list, name); at; at = strstr(at + 1, name)) {
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    }
    return false;
}

static bool starts_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

static bool ends_with(const char *name, const char *end) {
    return strlen(name) > strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

static bool starts_like_any(const char *name, const char *const *starts) {
    while (*starts && !starts_with(name, *starts))
        starts++;
    return *starts != NULL;
}

static bool trips(const char *name) {
    static const char *const types[] = {"int",  "uint",  "size",      "ssize",   "ptrdiff",
                                        "char", "wchar", "max_align", "nullptr", NULL};
    static const char *const limits[] = {"INT",  "UINT",  "LONG",    "ULONG", "LLONG", "ULLONG",
                                         "SHRT", "USHRT", "CHAR",    "SCHAR", "UCHAR", "WCHAR",
                                         "WINT", "SIZE",  "PTRDIFF", "SIG_",  "FLT_",  "DBL_",
                                         "RAND", "PATH",  NULL};
    bool is_limit = ends_with(name, "_MAX") || ends_with(name, "_MIN") ||
                    ends_with(name, "_WIDTH") || ends_with(name, "_EPSILON");
    return is_listed(reserved, name) || (ends_with(name, "_t") && starts_like_any(name, types)) ||
           (is_limit && starts_like_any(name, limits)) ||
           ((starts_with(name, "ptxloom_") || starts_with(name, "PTXLOOM_")) &&
            !ends_with(name, "_"));
}

static const char *untrip(Arena *arena, const char *name, const Map *taken) {
    if (name[0] == '_' && (name[1] == '_' || is_upper(name[1])))
        name = string_format(arena, "x%s", name); /* the implementation owns all such names */
    while (trips(name) || map_get(taken, name))
        name = string_format(arena, "%s_", name);
    return name;
}

const char *global_name(const CUnit *unit, const char *name) {
    if (unit->prefix)
        return string_format(unit->arena, "%s_%s", unit->prefix, name);
    name = untrip(unit->arena, name, &(Map){.arena = unit->arena});
    return is_listed(library, name) ? string_format(unit->arena, "%s_", name) : name;
}

static void take(Map *taken, const char *name) {
    map_put(taken, name, taken);
}

/* Names that are fine as they stand keep them, so they are taken first. */
static void settle(Arena *arena, const char **names, int count, Map *taken) {
    bool *fine = NEW_ARRAY(arena, bool, count);
    for (int i = 0; i < count; i++) {
        fine[i] = untrip(arena, names[i], taken) == names[i];
        if (fine[i])
            take(taken, names[i]);
    }
    for (int i = 0; i < count; i++) {
        if (!fine[i]) {
            names[i] = untrip(arena, names[i], taken);
            take(taken, names[i]);
        }
    }
}

const char **param_names(const CUnit *unit, const Kernel *kernel) {
    Map taken = {.arena = unit->arena};
    take(&taken, string_format(unit->arena, "%s_kernel", global_name(unit, kernel->name)));
    FOR_EACH (const Record *, record, kernel->records)
        take(&taken, global_name(unit, (*record)->name));
    const char **names = NEW_ARRAY(unit->arena, const char *, kernel->params.count);
    for (int i = 0; i < kernel->params.count; i++)
        names[i] = kernel->params.items[i]->name;
    settle(unit->arena, names, kernel->params.count, &taken);
    return names;
}

static const char **field_names(const CUnit *unit, const Record *record) {
    Map taken = {.arena = unit->arena};
    const char **names = NEW_ARRAY(unit->arena, const char *, record->fields.count);
    for (int i = 0; i < record->fields.count; i++) {
        const Field *field = &record->fields.items[i];
        names[i] = field->name;
        if (field->type.record)
            take(&taken, global_name(unit, field->type.record->name));
    }
    settle(unit->arena, names, record->fields.count, &taken);
    return names;
}

static const char *c_type(const CUnit *unit, ElementType type) {
    static const char *const scalars[TYPE_COUNT] = {
        "bool",         "uint8_t",     "uint8_t", "int8_t",       "uint8_t",
        "int16_t",      "uint16_t",    "int32_t", "uint32_t",     "int64_t",
        "uint64_t",     "uint8_t",     "uint8_t", "ptxloom_e4m3", "ptxloom_e5m2",
        "ptxloom_bf16", "ptxloom_f16", "float",   "double",
    };
    return type.record ? global_name(unit, type.record->name) : scalars[type.scalar];
}

const char *record_definition(const CUnit *unit, const Record *record) {
    const char *name = global_name(unit, record->name), **names = field_names(unit, record);
    Text text = {.arena = unit->arena};
    text_printf(&text, "typedef struct %s {\n", name);
    FOR_EACH (const Field, field, record->fields) {
        text_printf(&text, "    %s %s", c_type(unit, field->type), *names++);
        bool packed = !field->type.record && type_is_packed(field->type.scalar);
        FOR_EACH (const int64_t, extent, field->shape)
            text_printf(&text, "[%lld]",
                        (long long)(*extent >> (packed && extent == &VEC_LAST(field->shape))));
        text_append(&text, ";\n");
    }
    text_printf(&text, "} %s;\n", name);
    return text.data;
}

static const char *param_declaration(const CUnit *unit, const Param *param, const char *name,
                                     bool sharded) {
    const char *type = param->kind == PARAM_DIM ? "int64_t" : c_type(unit, param->type);
    if (!param_is_tensor(param))
        return string_format(unit->arena, "%s %s", type, name);
    bool constant = param->kind == PARAM_IN && (!sharded || param->table);
    return string_format(unit->arena, "%s%s *%s%s%s", constant ? "const " : "", type,
                         param->table ? "const *" : "", sharded ? "const *" : "", name);
}

void append_signature(Text *text, const CUnit *unit, const Kernel *kernel, bool sharded) {
    size_t line = text->length;
    text_printf(text, "ptxloom_status %s%s(", global_name(unit, kernel->name),
                sharded ? "_sharded" : "");
    int indent = text->length - line > 60 ? 4 : (int)(text->length - line);
    text_append(text, sharded ? "const ptxloom_sharding *sharding" : "ptxloom_stream stream");
    const char **names = param_names(unit, kernel);
    for (int i = 0; i < kernel->params.count; i++) {
        const char *param = param_declaration(unit, kernel->params.items[i], names[i], sharded);
        bool wraps = text->length - line + strlen(param) + 4 > 100;
        line = wraps ? text->length + 2 : line;
        text_printf(text, ",%s%*s%s", wraps ? "\n" : "", wraps ? indent : 1, "", param);
    }
    text_append(text, ")");
}

const char *comment_safe(Arena *arena, const char *prose) {
    Text text = {.arena = arena};
    for (const char *at = prose; *at; at++) {
        bool is_control = (unsigned char)*at < ' ' || *at == 0x7f;
        text_append_bytes(&text, is_control ? " " : at, 1);
        if (starts_with(at, "*/") || starts_with(at, "/*") || starts_with(at, "??"))
            text_append(&text, " ");
    }
    return text_string(&text);
}

/* ---- Clashes ---- */

typedef struct Owner {
    const Kernel *kernel;
    const char *definition; /* of a record, which many kernels may share */
} Owner;

static bool claim(Map *owners, const char *name, Owner owner, Diagnostics *diagnostics) {
    const Owner *earlier = map_get(owners, name);
    if (!earlier) {
        map_put(owners, name, arena_copy(owners->arena, &owner, sizeof owner));
        return true;
    }
    bool records = owner.definition && earlier->definition;
    if (records && strcmp(owner.definition, earlier->definition) == 0)
        return true;
    report_error(diagnostics, owner.kernel->location,
                 records ? "%s and %s (in %s) lay out the record `%s` differently"
                         : "%s and %s (in %s) both need the C name `%s`",
                 owner.kernel->name, earlier->kernel->name, earlier->kernel->location.source->path,
                 name);
    report_hint(diagnostics, "rename one of them, or build them with different prefixes");
    return false;
}

bool check_c_names(const CUnit *units, int count, Diagnostics *diagnostics) {
    Map owners = {.arena = units->arena};
    bool distinct = true;
    for (const CUnit *unit = units; unit < units + count; unit++) {
        FOR_EACH (const Launcher, launcher, unit->launchers) {
            static const char *const endings[] = {"", "_kernel", "_sharded"};
            Owner owner = {.kernel = launcher->kernel};
            const char *name = global_name(unit, owner.kernel->name);
            for (int i = 0; distinct && i < COUNT_OF(endings); i++)
                distinct = claim(&owners, string_format(unit->arena, "%s%s", name, endings[i]),
                                 owner, diagnostics);
            FOR_EACH (const Record *, record, owner.kernel->records) {
                owner.definition = record_definition(unit, *record);
                distinct &= claim(&owners, global_name(unit, (*record)->name), owner, diagnostics);
            }
        }
    }
    return distinct;
}
