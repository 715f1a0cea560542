#include "generator/frontend/document.h"
#include "tests/random/spellings/spellings.h"

#include <assert.h>

/* ---- Making forms ---- */

Form *form_atom(Arena *arena, const char *text) {
    return arena_copy(arena, &(Form){FORM_ATOM, .text = text}, sizeof(Form));
}

Form *form_operator(Arena *arena, const char *sign, Form *left, Form *right) {
    return arena_copy(arena, &(Form){FORM_OPERATOR, sign, {left, right}, .count = right ? 2 : 1},
                      sizeof(Form));
}

Form *form_copy(Arena *arena, const Form *form) {
    Form *copy = arena_copy(arena, form, sizeof *form);
    for (int i = 0; i < form->count; i++)
        copy->parts[i] = form_copy(arena, form->parts[i]);
    return copy;
}

/* ---- Parsing, by the front end ---- */

static const char *range_text(Arena *arena, const AxisSyntax *axis) {
    if (!axis->high)
        return NULL;
    return string_format(arena, "%s%s%s by %s", axis->low ? syntax_text(arena, axis->low) : "",
                         axis->low ? ".." : "", syntax_text(arena, axis->high),
                         syntax_text(arena, axis->tile));
}

static Form *form_of(Arena *arena, const Syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_LITERAL)
        return form_atom(arena, syntax_text(arena, syntax));
    Form *form = NEW(arena, Form);
    form->kind = syntax->kind == SYNTAX_OPERATOR ? FORM_OPERATOR
                 : syntax->kind == SYNTAX_CALL   ? FORM_CALL
                 : syntax->kind == SYNTAX_INDEX  ? FORM_INDEX
                                                 : FORM_REDUCE;
    form->text = form->kind == FORM_OPERATOR ? syntax->sign->spelling : syntax->base->name;
    FOR_EACH (const Syntax *const, item, syntax->items)
        form->parts[form->count++] = form_of(arena, *item);
    if (form->kind == FORM_REDUCE) {
        form->axis = syntax->binders.items[0].name.text;
        form->range = range_text(arena, &syntax->binders.items[0]);
    }
    return form;
}

static Lines lines_of(Arena *arena, const Block *block) {
    Lines lines = {0};
    FOR_EACH (StatementSyntax *const, item, *block) {
        const StatementSyntax *syntax = *item;
        Line *line = NEW(arena, Line);
        line->body = lines_of(arena, &syntax->body);
        if (syntax->kind == STATEMENT_FOR) {
            line->axis = syntax->axis.name.text;
            line->range = range_text(arena, &syntax->axis);
        } else if (syntax->kind == STATEMENT_IF) {
            line->value = form_of(arena, syntax->condition);
        } else {
            line->target = form_of(arena, syntax->target);
            line->sign = syntax->compound ? syntax->compound->spelling : "";
            line->value = form_of(arena, syntax->value);
        }
        VEC_PUSH(arena, &lines, line);
    }
    return lines;
}

Lines parse_lines(Arena *arena, const char *text) {
    Diagnostics diagnostics = {.text.arena = arena};
    text = string_format(arena, "kernel: base\nparams: {N: dim}\nbody:\n%s", text);
    const Spec *spec = spec_load_text(arena, "base.yaml", text, strlen(text), NULL, &diagnostics);
    assert(spec);
    return lines_of(arena, &spec->document->passes.items[0].body);
}

/* ---- Printing ---- */

static Precedence precedence_of(const Form *form) {
    if (form->kind != FORM_OPERATOR)
        return PRECEDENCE_ATOM;
    const Operator *sign = syntax_operators;
    while (strcmp(sign->spelling, form->text) != 0 ||
           operation_operands(sign->operation) != form->count)
        sign++;
    return sign->precedence;
}

static void print_form(Text *text, const Form *form, Precedence least) {
    Precedence own = precedence_of(form);
    text_append(text, own < least ? "(" : "");
    if (form->kind == FORM_OPERATOR && form->count == 2) {
        print_form(text, form->parts[0], own + (own == PRECEDENCE_COMPARISON));
        text_printf(text, " %s ", form->text);
        print_form(text, form->parts[1], own + 1);
    } else if (form->kind == FORM_OPERATOR) {
        text_printf(text, "%s%s", form->text, own == PRECEDENCE_NOT ? " " : "");
        print_form(text, form->parts[0], PRECEDENCE_ATOM);
    } else {
        const char *brackets = form->kind == FORM_INDEX ? "[]" : "()";
        text_append(text, form->text);
        if (form->axis)
            text_printf(text, "[%s%s%s]", form->axis, form->range ? " in " : "",
                        form->range ? form->range : "");
        for (int i = 0; i < form->count; i++) {
            text_append_bytes(text, i ? ", " : brackets, i ? 2 : 1);
            print_form(text, form->parts[i], PRECEDENCE_OR);
        }
        text_append_bytes(text, brackets + 1, form->count > 0);
    }
    text_append(text, own < least ? ")" : "");
}

const char *form_text(Arena *arena, const Form *form) {
    Text text = {.arena = arena};
    print_form(&text, form, PRECEDENCE_OR);
    return text_string(&text);
}

static void print_lines(Text *text, const Lines *lines, int indent) {
    FOR_EACH (Line *const, item, *lines) {
        const Line *line = *item;
        const char *value = line->value ? form_text(text->arena, line->value) : NULL;
        text_printf(text, "%*s- ", indent, "");
        if (line->target)
            text_printf(text, "%s %s= %s\n", form_text(text->arena, line->target), line->sign,
                        value);
        else if (value)
            text_printf(text, "if: %s\n%*s  then:\n", value, indent, "");
        else
            text_printf(text, "for: %s in %s\n%*s  do:\n", line->axis, line->range, indent, "");
        print_lines(text, &line->body, indent + 4);
    }
}

const char *spelling_text(const Spelling *spelling, bool with_reference) {
    Text text = {.arena = spelling->arena};
    text_append(&text, "kernel: spelt\nparams:\n");
    FOR_EACH (const DenseTensor, tensor, spelling->tensors) {
        text_printf(&text, "  %s: %s %s", tensor->name, tensor->kind, tensor->type);
        for (int i = 0; i < MOST_PARTS && tensor->extents[i]; i++)
            text_printf(&text, "%s%s", i ? ", " : "[", tensor->extents[i]);
        text_append(&text, "]\n");
    }
    text_printf(&text, "%s%sbody:\n", spelling->scalars, spelling->space);
    print_lines(&text, &spelling->body, 2);
    if (with_reference) {
        text_append(&text, "reference:\n");
        for (const char *at = spelling->space; *at; at = strchr(at, '\n') + 1)
            text_printf(&text, "  %.*s\n", (int)strcspn(at, "\n"), at);
        text_append(&text, "  body:\n");
        print_lines(&text, &spelling->reference, 4);
    }
    text_append(&text, spelling->rest);
    return text_string(&text);
}

/* ---- Dependence ---- */

int form_mentions(const Form *form, const char *name) {
    int count = (strcmp(form->text, name) == 0) + (form->axis && strcmp(form->axis, name) == 0);
    for (int i = 0; i < form->count; i++)
        count += form_mentions(form->parts[i], name);
    return count;
}

int line_reads(const Line *line, const char *name) {
    int count = line->value ? form_mentions(line->value, name) : 0;
    for (int i = 0; line->target && i < line->target->count; i++)
        count += form_mentions(line->target->parts[i], name);
    FOR_EACH (Line *const, inner, line->body)
        count += line_reads(*inner, name);
    return count;
}

int line_writes(const Line *line, const char *name) {
    int count = line->target && strcmp(line->target->text, name) == 0;
    FOR_EACH (Line *const, inner, line->body)
        count += line_writes(*inner, name);
    return count;
}

bool line_changes(const Line *line, const Form *form) {
    bool changes = (line->target && form_mentions(form, line->target->text)) ||
                   (line->axis && form_mentions(form, line->axis));
    FOR_EACH (Line *const, inner, line->body)
        changes |= line_changes(*inner, form);
    return changes;
}

static bool disturbs(const Line *writer, const Line *other) {
    const Form *target = writer->target;
    bool found = target && (line_reads(other, target->text) || line_writes(other, target->text));
    FOR_EACH (Line *const, inner, writer->body)
        found |= disturbs(*inner, other);
    return found;
}

bool lines_are_independent(const Line *a, const Line *b) {
    return !disturbs(a, b) && !disturbs(b, a);
}
