/* The members of each struct that the IR's text spells out. The printer and the parser both walk
 * these tables, so they cannot disagree. */
#ifndef PTXLOOM_GENERATOR_IR_FIELDS_H
#define PTXLOOM_GENERATOR_IR_FIELDS_H

#include "generator/ir/engine.h"

typedef enum MemberKind {
    AS_BOOL,
    AS_INTEGERS, /* one, or an array, of `width` bytes each */
    AS_TEXT,
    AS_TYPE,
    AS_OPERATION,
    AS_SPACE,
    AS_AXES,
    AS_BITS,
    AS_LAYOUT,
    AS_LAYOUT_POINTER,
    AS_VALUE,
    AS_VALUES,
    AS_PARAM,
    AS_MATRIX_INSTRUCTION,
    AS_MMA_ENGINE,
    AS_COPY_ENGINE,
    AS_STRUCT,  /* a `class`, in place */
    AS_OBJECT,  /* a pointer to one */
    AS_OBJECTS, /* a vector of those */
} MemberKind;

enum { MOST_INTEGERS = 4 * MAX_THREAD_BITS }; /* in a member: a transfer's owners */

typedef struct Member {
    const char *name;
    MemberKind kind;
    size_t offset, bytes, width;
    const struct Class *class;
    bool with_subscripts; /* it means something only while the graph has those */
    bool always;          /* it is printed even where it is 0 */
} Member;

typedef struct Class {
    size_t bytes;
    const Member *members; /* the last has no name */
} Class;

typedef VEC(void *) ObjectList;

extern const Class graph_class, value_class, control_class;
extern const char *const space_names[];

/* The member for an op's own attribute; it has no name if the op has none that is written so. */
const Member *attribute_member(ValueKind kind);

/* In lower case. */
const char *operation_name(Arena *arena, Operation operation);

#endif
