#include "generator/cli/schedule_edit.h"

#include <errno.h>
#include <stdio.h>

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

static const char *line_start(const char *text, const char *at) {
    while (at > text && at[-1] != '\n')
        at--;
    return at;
}

static bool is_blank(const char *line) {
    return strchr("#\r\n", line[strspn(line, " \t")]) != NULL;
}

static const char *find_place(const char *text, int line, int column) {
    const char *at = text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3);
    while (--line > 0)
        at = next_line(at);
    while (--column > 0 && *at)
        for (at++; (*at & 0xc0) == 0x80;)
            at++;
    return at;
}

/* The line with the key `schedules`, or NULL. */
static const char *find_schedules(const char *text) {
    for (const char *line = text; *line; line = next_line(line)) {
        const char *key = line + strspn(line, " \t{\"'\xef\xbb\xbf");
        if (!strncmp(key, "schedules", 9) && key[9 + strspn(key + 9, "\"' ")] == ':')
            return line;
    }
    return NULL;
}

/* The end of the last line that belongs to something whose own line has this indent. */
static const char *block_end(const char *line, size_t indent, bool takes_items) {
    const char *end = next_line(line);
    for (line = end; *line; line = next_line(line)) {
        size_t depth = strspn(line, " ");
        if (is_blank(line))
            continue;
        if (depth <= indent && !(takes_items && depth == indent && strchr("-]", line[depth])))
            break;
        end = next_line(line);
    }
    return end;
}

static const char *flow_end(const char *at) {
    for (int depth = 0; *at;) {
        depth += (*at == '{') - (*at == '}');
        at += *at == '#' ? strcspn(at, "\n") : 1;
        if (!depth)
            break;
    }
    return at;
}

ScheduleEdit edit_at(const Schedule *schedule) {
    const Source *source = schedule->location.source;
    if (!source || !find_schedules(source->text))
        return (ScheduleEdit){0};
    return (ScheduleEdit){source->number, schedule->location.line,
                          .column = schedule->location.column};
}

/* Appends the part of `text` from `start` up to `end`, with the edits made. */
static void append_edited(Text *out, const char *text, const char *start, const char *end,
                          const ScheduleEdits *edits, const char *newline) {
    for (const char *at = start; at < end;) {
        const char *resume = at;
        FOR_EACH (const ScheduleEdit, edit, *edits) {
            if (find_place(text, edit->line, edit->column) != at)
                continue;
            /* Of a block sequence, the item's own dash serves the new schedule. */
            const char *dash = at - 1;
            while (dash > text && strchr(" \t\r\n", *dash))
                dash--;
            int indent = (int)(dash - line_start(text, dash));
            text_append(out, edit->text);
            if (edit->replaces && *at == '{') {
                resume = flow_end(at);
            } else if (edit->replaces) {
                resume = block_end(at, (size_t)indent, false);
                text_append(out, newline);
            } else if (*dash == '-') {
                text_printf(out, "%s%*s%.*s", newline, indent, "", (int)(at - dash), dash);
            } else {
                text_append(out, ", ");
            }
        }
        const char *next = resume > at ? resume : end;
        FOR_EACH (const ScheduleEdit, edit, *edits) {
            const char *location = find_place(text, edit->line, edit->column);
            next = location > at && location < next ? location : next;
        }
        text_append_bytes(out, at, resume > at ? 0 : (size_t)(next - at));
        at = next;
    }
}

static const char *edited_text(Arena *arena, const Spec *spec, const char *own,
                               const ScheduleEdits *edits) {
    const char *newline = strstr(own, "\r\n") ? "\r\n" : "\n";
    int file = edits->items[0].file;
    Text out = {.arena = arena};
    if (file == spec->files.items[0]->number) {
        append_edited(&out, own, own, own + strlen(own), edits, newline);
        return out.data;
    }
    text_printf(&out, "%s%s%s", own, own[strlen(own) - 1] == '\n' ? "" : newline, newline);
    FOR_EACH (const Source *const, source, spec->files) {
        const char *text = (*source)->text, *start = find_schedules(text);
        if ((*source)->number == file)
            append_edited(&out, text, start, block_end(start, strspn(start, " "), true), edits,
                          newline);
    }
    if (file)
        return out.data;
    text_printf(&out, "schedules:%s", newline);
    FOR_EACH (const ScheduleEdit, edit, *edits)
        text_printf(&out, "  - %s%s", edit->text, newline);
    text_printf(&out, "%s%s", VEC_LAST(*edits).replaces ? "" : "  - {auto: true}",
                VEC_LAST(*edits).replaces ? "" : newline);
    return out.data;
}

/* Gives NULL, or the first complaint. */
static const char *try_text(Invocation *invocation, const char *path, const char *text) {
    Diagnostics diagnostics = {.text.arena = invocation->arena};
    Spec *spec = spec_load_text(invocation->arena, path, text, strlen(text),
                                &invocation->spec_options, &diagnostics);
    for (int i = 0; spec && !diagnostics.errors && i < spec->variants.count; i++) {
        Arena arena = {0};
        const Kernel *kernel = spec_kernel(&arena, spec, i, NULL, &diagnostics);
        if (kernel)
            compile_kernel(&arena, kernel, &(CompileOptions){0}, &diagnostics);
        arena_release(&arena);
    }
    return diagnostics.errors ? text_string(&diagnostics.text) : NULL;
}

/* But for how their lines end. */
static bool is_same_text(const char *left, const char *right) {
    for (;; left++, right++) {
        left += strspn(left, "\r");
        right += strspn(right, "\r");
        if (!*left || *left != *right)
            return !left[strspn(left, "\r\n")] && !right[strspn(right, "\r\n")];
    }
}

static bool save(const char *path, const char *mode, const char *text) {
    FILE *file = fopen(path, mode);
    bool written = file && fputs(text, file) >= 0;
    return file && fclose(file) == 0 && written;
}

/* The file is rewritten in place, so that it keeps its links and permissions. Meanwhile a copy
 * holds the new text, in case that is cut short. */
ExitStatus write_schedules(Invocation *invocation, const Spec *spec, const ScheduleEdits *edits) {
    Arena *arena = invocation->arena;
    const Source *source = spec->files.items[0];
    const char *path = source->path, *copy = string_format(arena, "%s.tuned", path);
    size_t length;
    const char *own = read_whole_file(arena, path, &length);
    if (!own || !length || !is_same_text(find_place(own, 1, 1), find_place(source->text, 1, 1)))
        return command_error(
            invocation, "%s has changed since it was read, or is not UTF-8, so it is left as it is",
            path);
    const char *text = edited_text(arena, spec, own, edits),
               *complaint = try_text(invocation, path, text);
    if (complaint)
        return command_error(
            invocation, "%s is left as it is, since with these schedules it would not compile:\n%s",
            path, complaint);
    if (!save(path, "ab", "") || !save(copy, "wbx", text))
        return command_error(invocation, "cannot write %s, by way of %s: %s", path, copy,
                             strerror(errno));
    if (!save(path, "wb", text))
        return command_error(invocation, "cannot write %s: %s; %s holds its new text", path,
                             strerror(errno), copy);
    remove(copy);
    return STATUS_SUCCESS;
}
