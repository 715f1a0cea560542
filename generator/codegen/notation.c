#include "generator/codegen/notation.h"

#include "generator/codegen/select.h"

enum { LONGEST_OPERAND = 22 };

static const char class_letters[] = "phrdL";
static const char *const class_types[] = {"pred", "b16", "b32", "b64"};

RegisterClass class_of(ScalarType type) {
    return type == TYPE_BOOL       ? CLASS_PREDICATE
           : is_half(type)         ? CLASS_16
           : type_bytes(type) == 8 ? CLASS_64
                                   : CLASS_32;
}

const char *ptx_type(ScalarType type) {
    static const char *const signed_names[TYPE_COUNT] = {
        [TYPE_I8] = "s8", [TYPE_I16] = "s16", [TYPE_I32] = "s32", [TYPE_I64] = "s64"};
    return signed_names[type] ? signed_names[type] : type_name(type);
}

int new_registers(Registers *registers, RegisterClass group, int count) {
    registers->counts[group] += count;
    return registers->counts[group] - count + 1;
}

/* These write at `to`, and give the place after what they wrote. */

static char *write_string(char *to, const char *string) {
    while (*string)
        *to++ = *string++;
    return to;
}

static char *write_digits(char *to, uint64_t number) {
    if (number >= 100)
        to = write_digits(to, number / 100);
    unsigned last = (unsigned)(number % 100);
    *to = (char)('0' + last / 10);
    to += number >= 10;
    *to = (char)('0' + last % 10);
    return to + 1;
}

static char *write_number(char *to, int64_t number) {
    *to = '-';
    return write_digits(to + (number < 0), number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static char *write_register(char *to, RegisterClass group, int number) {
    *to++ = group == CLASS_LABEL ? '$' : '%';
    *to++ = class_letters[group];
    return write_number(to, number);
}

static char *write_operand(char *to, Operand operand) {
    if (!operand.constant)
        return write_register(to, class_of(operand.type), operand.number);
    Constant constant = operand.constant->constant;
    if (!type_is_float(operand.type) && constant.integer != INT64_MIN)
        return write_number(to, constant.integer);
    uint64_t bits = constant_to_bits(operand.type, constant);
    to = write_string(to, operand.type == TYPE_F32 ? "0f" : operand.type == TYPE_F64 ? "0d" : "0x");
    for (int shift = type_bytes(operand.type) * 8 - 4; shift >= 0; shift -= 4)
        *to++ = "0123456789ABCDEF"[bits >> shift & 15];
    return to;
}

static char *write_temporary(char *to, Registers *registers, Context *context, const char *name) {
    RegisterClass group = (RegisterClass)(strchr(class_letters, name[0]) - class_letters);
    int *number = &context->temporaries[group][name[1] - '0'];
    if (!*number)
        *number = new_registers(registers, group, 1);
    return write_register(to, group, *number);
}

static int read_index(const char **at) {
    int index = 0;
    while (**at >= '0' && **at <= '9')
        index = index * 10 + *(*at)++ - '0';
    return index;
}

/* Moves `at` past what follows a `$`. */
static char *write_reference(char *to, const Context *context, const char **at) {
    char first = *(*at)++;
    switch (first) {
    case 'T': return write_string(to, ptx_type(context->result.type));
    case 'S':
    case 'U': return write_string(to, ptx_type(context->operands[first == 'U'].type));
    case 'B': return write_string(to, class_types[class_of(context->result.type)]);
    case '+': return context->offset ? write_number(write_string(to, "+"), context->offset) : to;
    default: break;
    }
    --*at;
    return write_operand(to, context->operands[read_index(at)]);
}

void put_operand(Text *text, Operand operand) {
    text_end_at(text, write_operand(text_room(text, LONGEST_OPERAND), operand));
}

void put_text(Registers *registers, Text *text, const char *at, Context context) {
    /* No reference is shorter than two characters. */
    char *to = text_room(text, (strlen(at) + 1) * LONGEST_OPERAND / 2);
    while (*at) {
        char next = *at++;
        if (next == '$') {
            to = write_reference(to, &context, &at);
        } else if (next == '#') {
            to = write_register(to, class_of(context.result.type),
                                context.result.number + read_index(&at));
        } else if (next == '~') {
            to = write_temporary(to, registers, &context, at);
            at += 2;
        } else {
            *to++ = next;
            if (next == '\n')
                *to++ = '\t';
        }
    }
    text_end_at(text, write_string(to, "\n"));
}

void declare_registers(Text *text, const Registers *registers) {
    for (int group = 0; group < CLASS_LABEL; group++) {
        if (registers->counts[group])
            text_printf(text, "\t.reg .%s %%%c<%d>;\n", class_types[group], class_letters[group],
                        registers->counts[group] + 1);
    }
}
