/* printf and assert, in kernels. What a kernel prints goes to the standard output, as it does from
 * the real driver. The op's offsets are those of its first two arguments, and of its result or its
 * third, in the caller's frame. */
#include "verifier/emulator/isa/library.h"

#include "base/narrow.h"
#include "verifier/emulator/isa/memory.h"

#include <stdio.h>

typedef struct Caller {
    Warp *warp;
    const Op *op;
    unsigned lane;
} Caller;

static Place argument(Caller caller, int n, int bytes) {
    uint64_t frame = caller.warp->registers[SLOT_FRAME].at[caller.lane];
    return locate(caller.warp, caller.op, caller.lane, (Access){PTX_LOCAL, bytes, bytes, false},
                  frame + (uint64_t)caller.op->offsets[n]);
}

static uint64_t fetch(Caller caller, uint64_t address, int bytes) {
    Access access = {PTX_GENERIC, bytes, bytes, false};
    return peek(locate(caller.warp, caller.op, caller.lane, access, address).data, bytes);
}

static const char *fetch_string(Caller caller, uint64_t address) {
    Text text = {.arena = &caller.warp->cluster->arena};
    for (char letter; (letter = (char)fetch(caller, address++, 1));)
        text_append_bytes(&text, &letter, 1);
    return text_string(&text);
}

static uint64_t next_value(Caller caller, uint64_t *address, int bytes) {
    *address =
        (*address + (uint64_t)bytes - 1) / (uint64_t)bytes * (uint64_t)bytes + (uint64_t)bytes;
    return fetch(caller, *address - (uint64_t)bytes, bytes);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Prints the conversion that starts at a %, and returns what follows it. */
static const char *convert(Caller caller, Text *text, const char *start, uint64_t *values) {
    size_t style = 1 + strspn(start + 1, "-+ #0123456789.");
    size_t size = strspn(start + style, "hlz");
    char kind = start[style + size];
    int bytes = size && start[style] != 'h' ? 8 : 4;
    const char *prefix = string_slice(text->arena, start, style < 8 ? style : 1);
    if (kind && strchr("diuoxX", kind)) {
        uint64_t value = extend(next_value(caller, values, bytes), 8 * bytes, strchr("di", kind));
        text_printf(text, string_format(text->arena, "%sll%c", prefix, kind), (long long)value);
    } else if (kind && strchr("aAeEfFgG", kind)) {
        text_printf(text, string_format(text->arena, "%s%c", prefix, kind),
                    f64_from_bits(next_value(caller, values, 8)));
    } else if (kind == 's') {
        text_printf(text, string_format(text->arena, "%ss", prefix),
                    fetch_string(caller, next_value(caller, values, 8)));
    } else if (kind == 'p') {
        text_printf(text, "0x%llx", (unsigned long long)next_value(caller, values, 8));
    } else if (kind) {
        text_printf(text, "%c", kind == 'c' ? (int)next_value(caller, values, 4) : kind);
    }
    return start + style + size + (kind != 0);
}

#pragma GCC diagnostic pop

static void run_printf(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Caller caller = {warp, op, lane};
        Text text = {.arena = &warp->cluster->arena};
        uint64_t values = peek(argument(caller, 1, 8).data, 8);
        for (const char *at = fetch_string(caller, peek(argument(caller, 0, 8).data, 8)); *at;) {
            size_t plain = strcspn(at, "%");
            text_append_bytes(&text, at, plain);
            at = at[plain] ? convert(caller, &text, at + plain, &values) : at + plain;
        }
        if (!replaying(warp))
            fputs(text_string(&text), stdout);
        copy_bytes(argument(caller, 2, 4), NULL, 4);
    }
}

static void run_failed_assertion(Warp *warp, const Op *op, LaneMask mask) {
    Caller caller = {warp, op, first_lane(mask)};
    fault(warp, op, caller.lane, CUDA_ERROR_ASSERT, "the assertion '%s' failed at %s:%u",
          fetch_string(caller, peek(argument(caller, 0, 8).data, 8)),
          fetch_string(caller, peek(argument(caller, 1, 8).data, 8)),
          (unsigned)peek(argument(caller, 2, 4).data, 4));
}

void decode_library_call(Decoder *decoder, const PtxFunction *function, const PtxOperand *results,
                         const PtxOperand *arguments) {
    int count = arguments->elements.count;
    bool prints = !strcmp(function->name, "vprintf") && count == 2 && results->elements.count == 1;
    if (!prints && (strcmp(function->name, "__assertfail") != 0 || count < 3))
        decode_fail(decoder, "the emulator does not have the function '%s'", function->name);
    for (int n = 0; n < 3; n++) {
        const PtxOperand *given =
            n < count ? &arguments->elements.items[n] : results->elements.items;
        if (given->kind != PTX_VARIABLE || variable_space(decoder, given->variable) != PTX_LOCAL)
            decode_fail(decoder, "the arguments of '%s' must be .param variables", function->name);
        decoder->op.offsets[n] = decoder->offsets[given->variable->id];
    }
    emit(decoder, prints ? run_printf : run_failed_assertion);
}
