#include "generator/cli/shapes.h"

#include <math.h>
#include <stdlib.h>

/* The item that gives the same name, or NULL. */
static const char **find_item(const StringList *items, const char *item) {
    FOR_EACH (const char *, known, *items)
        if (!strncmp(*known, item, strcspn(item, "=") + 1))
            return known;
    return NULL;
}

/* -1 unless its value is a whole number. */
static long long length_in(const char *item) {
    const char *value = item + strcspn(item, "=");
    char *end;
    long long length = *value ? strtoll(value + 1, &end, 0) : -1;
    return *value && !*end ? length : -1;
}

static Shapes split_shapes(Arena *arena, const StringList *items) {
    Shapes shapes = {0};
    StringList fresh = {0};
    VEC_PUSH(arena, &shapes, (Shape){0});
    FOR_EACH (const char *, item, *items) {
        if (find_item(&fresh, *item)) {
            Shape next = {0};
            FOR_EACH (const char *, kept, VEC_LAST(shapes).items)
                VEC_PUSH(arena, &next.items, *kept);
            VEC_PUSH(arena, &shapes, next);
            fresh.count = 0;
        }
        VEC_PUSH(arena, &fresh, *item);
        const char **earlier = find_item(&VEC_LAST(shapes).items, *item);
        if (earlier)
            *earlier = *item;
        else
            VEC_PUSH(arena, &VEC_LAST(shapes).items, *item);
    }
    return shapes;
}

static int compare_sizes(const void *left, const void *right) {
    double a = ((const Shape *)left)->size, b = ((const Shape *)right)->size;
    return (a > b) - (a < b);
}

Shapes list_shapes(const Invocation *invocation) {
    StringList items = option_list(invocation, &for_option);
    Shapes shapes = split_shapes(invocation->arena, &items);
    FOR_EACH (Shape, shape, shapes) {
        Text bounds = {.arena = invocation->arena};
        FOR_EACH (const char *, item, shape->items) {
            long long length = length_in(*item);
            bool is_passed = false;
            FOR_EACH (const Shape, other, shapes) {
                const char **same = find_item(&other->items, *item);
                is_passed |= same && length >= 0 && length_in(*same) > length;
            }
            if (is_passed)
                text_printf(&bounds, "%s%.*s <= %lld", bounds.length ? " and " : "",
                            (int)strcspn(*item, "="), *item, length);
            shape->size += log(2 + fmax(0, (double)length));
        }
        shape->bounds = bounds.data;
    }
    qsort(shapes.items, (size_t)shapes.count, sizeof(Shape), compare_sizes);
    return shapes;
}

void choose_shape(Invocation *invocation, const Shape *shape) {
    int kept = 0;
    FOR_EACH (const GivenOption, given, invocation->options)
        if (given->option != &for_option)
            invocation->options.items[kept++] = *given;
    invocation->options.count = kept;
    FOR_EACH (const char *, item, shape->items)
        VEC_PUSH(invocation->arena, &invocation->options, (GivenOption){&for_option, *item});
}
