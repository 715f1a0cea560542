/* The generated C file: each launch table as constant data, and the launchers that pass it to the
 * runtime. C++11 has no designated initialisers, so members come in the order of table.h. They are
 * numbers, not names, so that a later release's file still builds here and is refused with a
 * message.
 *
 * Each chunk of code is an array of its own, which a linker can drop with the rest of a kernel that
 * is never called. */
#include "generator/host/compress.h"
#include "generator/host/names.h"
#include "generator/host/stub.h"

#include <inttypes.h>

/* A kernel with no more PTX than this keeps it as it is, for people to read. */
enum { MOST_PLAIN_PTX = 192 << 10 };

typedef struct Writer {
    Text *text;
    const char *stem; /* starts the name of each array */
    Map *chunks;      /* the address of each that is written -> its name */
} Writer;

#define PRINT(writer, ...) text_printf((writer)->text, __VA_ARGS__)
#define IF_STUBS "#ifdef PTXLOOM_WITH_SHORTCUTS\n"

static void append_escaped(Text *text, unsigned char byte, unsigned char next) {
    if (byte == '\n' || byte == '\t')
        text_append(text, byte == '\n' ? "\\n" : "\\t");
    else if (byte == '"' || byte == '\\' || (byte == '?' && next == '?'))
        text_printf(text, byte == '?' ? "%c\"\"" : "\\%c", byte);
    else if (byte >= ' ' && byte < 0x7f)
        text_append_bytes(text, (const char *)&byte, 1);
    else
        text_printf(text, next >= '0' && next <= '9' ? "\\%03o" : "\\%o", byte);
}

/* For messages, which are cut short of the length that C promises. */
static const char *quoted(const Writer *writer, const char *string) {
    if (!string)
        return "NULL";
    Text text = {.arena = writer->text->arena};
    text_append(&text, "\"");
    for (size_t i = 0; string[i] && i < 4000; i++)
        append_escaped(&text, (unsigned char)string[i], (unsigned char)string[i + 1]);
    text_append(&text, "\"");
    return text.data;
}

/* Opens an array and returns its name; or, as C has no empty arrays, gives "NULL". */
static const char *open_array(const Writer *writer, const char *type, const char *name,
                              uint32_t count) {
    if (!count)
        return "NULL";
    name = string_format(writer->text->arena, "%s_%s", writer->stem, name);
    PRINT(writer, "static const %s %s[] = {", type, name);
    return name;
}

static void close_array(const Writer *writer, uint32_t count) {
    if (count)
        PRINT(writer, "\n};\n");
}

static Writer within(const Writer *writer, const char *part, uint32_t index) {
    return (Writer){writer->text,
                    string_format(writer->text->arena, "%s_%s%" PRIu32, writer->stem, part, index),
                    writer->chunks};
}

static const char *write_slots(const Writer *writer, const uint16_t *slots, uint32_t count) {
    const char *name = open_array(writer, "uint16_t", "slots", count);
    for (uint32_t i = 0; i < count; i++)
        PRINT(writer, "%u%s", slots[i], i + 1 < count ? ", " : "};\n");
    return name;
}

static const char *write_conditions(const Writer *writer, const ptxloom_condition *conditions,
                                    uint32_t count) {
    const char *name = open_array(writer, "ptxloom_condition", "conditions", count);
    for (uint32_t i = 0; i < count; i++)
        PRINT(writer, "\n    {%s, %" PRIu32 "},", quoted(writer, conditions[i].text),
              conditions[i].end);
    close_array(writer, count);
    return name;
}

/* PTX keeps its lines. */
static void write_chunk(const Writer *writer, ptxloom_chunk chunk, bool is_text) {
    PRINT(writer, "static const char %s[] =\n\"", writer->stem);
    const unsigned char *bytes = (const unsigned char *)chunk.bytes;
    size_t line = writer->text->length;
    for (uint32_t i = 0; i < chunk.length; i++) {
        bool more = i + 1 < chunk.length;
        append_escaped(writer->text, bytes[i], more ? bytes[i + 1] : 0);
        bool is_full = writer->text->length - line > (is_text ? 240 : 94);
        if (more && (is_full || (is_text && bytes[i] == '\n'))) {
            text_append(writer->text, "\"\n\"");
            line = writer->text->length;
        }
    }
    text_append(writer->text, "\";\n");
}

static const char *chunk_name(const Writer *writer, const ptxloom_chunk *chunk) {
    return map_get_bytes(writer->chunks, &chunk->bytes, sizeof chunk->bytes);
}

static const char *write_chunks(const Writer *writer, const ptxloom_image *image) {
    for (uint32_t i = 0; i < image->chunk_count; i++) {
        const ptxloom_chunk *chunk = &image->chunks[i];
        if (chunk_name(writer, chunk))
            continue;
        Writer named = within(writer, "", i);
        write_chunk(&named, *chunk, image->capability == 0);
        map_put_bytes(writer->chunks, &chunk->bytes, sizeof chunk->bytes, (void *)named.stem);
    }
    const char *name = open_array(writer, "ptxloom_chunk", "chunks", image->chunk_count);
    for (uint32_t i = 0; i < image->chunk_count; i++)
        PRINT(writer, "\n    {%s, %" PRIu32 "},", chunk_name(writer, &image->chunks[i]),
              image->chunks[i].length);
    close_array(writer, image->chunk_count);
    return name;
}

static const char *write_images(const Writer *writer, const ptxloom_plan *plan) {
    Text rows = {.arena = writer->text->arena};
    for (uint32_t i = 0; i < plan->image_count; i++) {
        const ptxloom_image *image = &plan->images[i];
        Writer part = within(writer, "image", i);
        text_printf(&rows, "\n    {%" PRIu32 ", %" PRIu32 ", %s},", image->capability,
                    image->chunk_count, write_chunks(&part, image));
    }
    const char *name = open_array(writer, "ptxloom_image", "images", plan->image_count);
    PRINT(writer, "%s\n};\n", rows.data);
    return name;
}

static const char *write_extras(const Writer *writer, const uint32_t *at) {
    const char *name = open_array(writer, "uint32_t", "extras", at != NULL);
    for (const uint32_t *end; at && *at;) {
        PRINT(writer, "\n   ");
        for (end = ptxloom_next_extra(at); at < end; at++)
            PRINT(writer, " %" PRIu32 ",", *at);
    }
    if (at)
        PRINT(writer, "\n    0,\n};\n");
    return name;
}

static const char *write_entries(const Writer *writer, const ptxloom_plan *plan) {
    Text rows = {.arena = writer->text->arena};
    for (uint32_t i = 0; i < plan->entry_count; i++) {
        const ptxloom_entry *entry = &plan->entries[i];
        Writer part = within(writer, "entry", i);
        const char *extras = write_extras(&part, entry->extras);
        text_printf(&rows, "\n    {%s, %" PRIu32 ", %" PRIu32 ", {%u, %u, %u}, %u, %s, %s},",
                    quoted(writer, entry->name), entry->threads, entry->dynamic_shared_bytes,
                    entry->grid[0], entry->grid[1], entry->grid[2], entry->argument_count,
                    write_slots(&part, entry->arguments, entry->argument_count), extras);
    }
    const char *name = open_array(writer, "ptxloom_entry", "entries", plan->entry_count);
    text_append(writer->text, text_string(&rows));
    close_array(writer, plan->entry_count);
    return name;
}

static const char *write_plans(const Writer *writer, const ptxloom_kernel *table) {
    Text rows = {.arena = writer->text->arena};
    for (uint32_t i = 0; i < table->plan_count; i++) {
        const ptxloom_plan *plan = &table->plans[i];
        Writer part = within(writer, "plan", i);
        const char *images = write_images(&part, plan);
        const char *guards = write_conditions(&part, plan->guards, plan->guard_count);
        const char *entries = write_entries(&part, plan);
        const char *extras = write_extras(&part, plan->extras);
        text_printf(&rows,
                    "\n    {\"%s\", %u, %u, %u, %u, %" PRIu32 ", %" PRIu32 ", {%s, %" PRIu32 "},",
                    plan->target, plan->capability, plan->last_capability, plan->ptx_version,
                    plan->scratch_bytes, plan->shared_bytes, plan->begin,
                    quoted(writer, plan->when.text), plan->when.end);
        const uint32_t numbers[] = {plan->scratch_end, plan->guards_end,  plan->grids_end,
                                    plan->end,         plan->guard_count, plan->entry_count,
                                    plan->image_count};
        for (int j = 0; j < COUNT_OF(numbers); j++)
            text_printf(&rows, " %" PRIu32 ",", numbers[j]);
        text_printf(&rows, "\n     %s, %s, %s, %s},", guards, entries, images, extras);
    }
    const char *name = open_array(writer, "ptxloom_plan", "plans", table->plan_count);
    PRINT(writer, "%s\n};\n", rows.data);
    return name;
}

static const char *write_params(const Writer *writer, const ptxloom_kernel *table) {
    Text rows = {.arena = writer->text->arena};
    for (uint32_t i = 0; i < table->param_count; i++) {
        const ptxloom_param *param = &table->params[i];
        Writer part = within(writer, "shape", i);
        const char *extras = write_extras(&part, param->extras);
        text_printf(&rows,
                    "\n    {%s, %s, %u, %u, %u, %u, %" PRId32 ", %" PRIu32 ", %" PRIu32 ", %" PRId64
                    ", %s, %" PRId64 ", %s, %s},",
                    quoted(writer, param->name), quoted(writer, param->declaration), param->kind,
                    param->type, param->dense, param->rank, param->aliases, param->end,
                    param->alignment, param->element_bytes,
                    write_slots(&part, param->shape, 2U * param->rank), param->split_multiple,
                    quoted(writer, param->split_refusal), extras);
    }
    const char *name = open_array(writer, "ptxloom_param", "params", table->param_count);
    text_append(writer->text, text_string(&rows));
    close_array(writer, table->param_count);
    return name;
}

static const char *write_constants(const Writer *writer, const ptxloom_kernel *table) {
    const char *name = open_array(writer, "uint64_t", "constants", table->constant_count);
    for (uint32_t i = 0; i < table->constant_count; i++)
        PRINT(writer, "%s0x%" PRIx64 "U,", i % 6 ? " " : "\n    ", table->constants[i]);
    close_array(writer, table->constant_count);
    return name;
}

static const char *write_steps(const Writer *writer, const ptxloom_kernel *table) {
    uint32_t count = table->plans[table->plan_count - 1].end + 1;
    const char *name = open_array(writer, "ptxloom_step", "steps", count);
    for (uint32_t i = 0; i < count; i++) {
        const ptxloom_step *step = &table->steps[i];
        PRINT(writer, "%s{%u, %u, %u, %u, %u},", i % 4 ? " " : "\n    ", step->operation,
              step->result, step->a, step->b, step->c);
    }
    close_array(writer, count);
    return name;
}

static void write_table(Text *text, const char *name, const ptxloom_kernel *table, Map *stubs) {
    Writer writer = {text, string_format(text->arena, "ptxloom_table_%s", name),
                     &(Map){.arena = text->arena}};
    const char *plans = write_plans(&writer, table), *params = write_params(&writer, table);
    const char *constants = write_constants(&writer, table), *steps = write_steps(&writer, table);
    const char *conditions =
        write_conditions(&writer, table->requirements, table->requirement_count);
    if (has_launch_stub(table)) {
        text_append(text, IF_STUBS);
        write_launch_stub(text, writer.stem, table, stubs);
        text_append(text, "#endif\n");
    }
    PRINT(&writer, "static void *%s_state;\n\nconst ptxloom_kernel %s_kernel = {\n", writer.stem,
          name);
    PRINT(&writer, "    %" PRIu32 ", /* the table's version */\n    \"%s\",\n", table->version,
          table->name);
    PRINT(&writer, "    \"%s\", /* the key */\n    &%s_state,\n   ", table->key, writer.stem);
    const uint32_t numbers[] = {table->param_count,       table->constant_count, table->slot_count,
                                table->requirement_count, table->plan_count,     table->checks_end};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        PRINT(&writer, " %" PRIu32 ",", numbers[i]);
    PRINT(&writer, "\n    %s,\n    %s,\n    %s,\n    %s,\n    %s,\n", params, constants, steps,
          conditions, plans);
    if (has_launch_stub(table))
        PRINT(&writer, IF_STUBS "    %s_stub.extras,\n#else\n    NULL,\n#endif\n};\n\n",
              writer.stem);
    else
        text_append(text, "    NULL,\n};\n\n");
}

static void write_launcher(Text *text, const CUnit *unit, const Kernel *kernel, bool sharded) {
    append_signature(text, unit, kernel, sharded);
    int count = kernel->params.count;
    text_printf(text, " {\n    ptxloom_argument arguments[%d];\n", count ? count : 1);
    const char **names = param_names(unit, kernel);
    for (int i = 0; i < count; i++) {
        const Param *param = kernel->params.items[i];
        const char *member = param->kind == PARAM_SCALAR ? type_name(param->type.scalar) : "i64";
        text_printf(text, "    arguments[%d].%s = %s;\n", i,
                    param_is_tensor(param) ? "pointer" : member, names[i]);
    }
    text_printf(text, "    return ptxloom_launch%s(&%s_kernel, %s, arguments, %d);\n}\n",
                sharded ? "_sharded" : "", global_name(unit, kernel->name),
                sharded ? "sharding" : "stream", count);
}

/* Fails the build under a compiler or a #pragma pack that lays a record out otherwise. */
static void write_record_checks(Text *text, const CUnit *unit, const Kernel *kernel) {
    FOR_EACH (const Record *, record, kernel->records) {
        const char *name = global_name(unit, (*record)->name);
        text_printf(text,
                    "typedef char ptxloom_size_of_%s_in_%s[sizeof(%s) == %" PRId64 " ? 1 : -1];\n",
                    name, kernel->name, name, (*record)->bytes);
    }
}

const char *source_text(const CUnit *unit) {
    Text text = {.arena = unit->arena};
    text_printf(&text,
                GENERATED_MARK "%s. Edit that, not this. */\n"
                               "#include \"%s.h\"\n\n#include <ptxloom/table.h>\n" IF_STUBS
                               "#include <ptxloom/shortcut.h>\n#endif\n",
                comment_safe(unit->arena, unit->spec->name), unit->stem);
    Map stubs = {.arena = unit->arena};
    FOR_EACH (const Launcher, launcher, unit->launchers) {
        const char *name = global_name(unit, launcher->kernel->name);
        text_printf(&text, "\n/* ---- %s ---- */\n\n", name);
        write_record_checks(&text, unit, launcher->kernel);
        write_table(&text, name, compress_table(unit->arena, launcher->table, MOST_PLAIN_PTX),
                    &stubs);
        write_launcher(&text, unit, launcher->kernel, false);
        text_append(&text, "\n");
        write_launcher(&text, unit, launcher->kernel, true);
    }
    return text.data;
}

bool is_generated_c(const char *start, size_t length) {
    return length > strlen(GENERATED_MARK) &&
           !memcmp(start, GENERATED_MARK, strlen(GENERATED_MARK));
}
