/* What two spellings of a kernel must share. It is read from the PTX and from what a launch asks
 * for, so it holds however the compiler is built. Scalar arithmetic may differ, and is left out. */
#include "tests/random/spellings/spellings.h"

#include <stdlib.h>

/* The instructions that are counted, by how their opcodes start. */
static const struct {
    const char *start, *name;
} families[] = {{"mma.", "mma"},
                {"wmma.mma", "wmma"},
                {"wgmma.mma_async", "wgmma"},
                {"cp.async.cg", "cp.async.cg"},
                {"cp.async.ca", "cp.async.ca"},
                {"cp.async.bulk.tensor", "TMA"},
                {"ldmatrix", "ldmatrix"},
                {"bar", "barriers"},
                {"mbarrier.try_wait", "mbarrier waits"}};

static const struct {
    const char *start, *name;
} waits[] = {{"wgmma.wait_group", "wgmma"}, {"cp.async.wait_group", "cp.async"}};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* The opcode of a line, past its indentation and its predicate. */
static const char *opcode_of(const char *line) {
    line += strspn(line, " \t{");
    if (*line == '@')
        line += strcspn(line, " \t\n");
    return line + strspn(line, " \t");
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static void summarize_entry(Text *text, const Entry *entry) {
    text_printf(text, "%s: %d threads, %d shared bytes", entry->name, entry->threads,
                entry->shared_bytes);
    for (int i = 0; i < COUNT_OF(families); i++) {
        int count = 0;
        for (const char *line = entry->ptx; *line; line = next_line(line))
            count += starts_with(opcode_of(line), families[i].start);
        if (count)
            text_printf(text, ", %d %s", count, families[i].name);
    }
    for (int i = 0; i < COUNT_OF(waits); i++) {
        int count = 0;
        for (const char *line = entry->ptx; *line; line = next_line(line)) {
            const char *opcode = opcode_of(line);
            if (!starts_with(opcode, waits[i].start))
                continue;
            if (!count++)
                text_printf(text, ", %s waits for", waits[i].name);
            text_printf(text, " %ld", strtol(opcode + strcspn(opcode, " \t"), NULL, 10));
        }
    }
    text_append(text, "\n");
}

const char *summarize(Arena *arena, const Compiled *compiled) {
    Text text = {.arena = arena};
    FOR_EACH (const Plan, plan, compiled->plans) {
        /* The general code is the fast code where that needs no guard. */
        if (plan->general && compiled->plans.count > 1)
            continue;
        FOR_EACH (const Entry, entry, plan->entries)
            summarize_entry(&text, entry);
    }
    return text_string(&text);
}
