#include "tests/runtime/walk.h"

#include <assert.h>

/* Large sizes and stray pointers pile up, so the walk often starts afresh. */
enum { RESTART = 32 };

static uint64_t place_of(uint32_t tensor) {
    return (uint64_t)(tensor + 1) << 56;
}

/* The value of some param of the same sort, which may be this one. */
static uint64_t of_another(Walk *walk, bool is_tensor) {
    for (;;) {
        int other = random_below(&walk->random, (int)walk->kernel->param_count);
        if ((walk->kernel->params[other].kind >= PTXLOOM_IN) == is_tensor)
            return walk->latest.values[other].u64;
    }
}

static uint64_t random_address(Walk *walk, uint32_t tensor) {
    uint64_t offset = (uint64_t)1 << random_below(&walk->random, 24);
    switch (random_below(&walk->random, 8)) {
    case 0: return 0;
    case 1: return of_another(walk, true);
    case 2: return of_another(walk, true) + offset;
    case 3: return of_another(walk, true) - offset;
    case 4: return place_of(tensor);
    default: return place_of(tensor) + ((uint64_t)1 << random_below(&walk->random, 6));
    }
}

static uint64_t random_number(Walk *walk) {
    Random *random = &walk->random;
    uint64_t nudge = (uint64_t)random_below(random, 3) - 1, other = of_another(walk, false);
    switch (random_below(random, 12)) {
    case 0: return other;
    case 1: return other + nudge;
    case 2: return other * of_another(walk, false);
    case 3: return ((uint64_t)1 << random_below(random, 64)) + nudge;
    case 4: return ((uint64_t)1 << random_below(random, 33)) + nudge;
    case 5: return (uint64_t)random_below(random, 5000);
    case 6: return (uint64_t)random_below(random, 160) - 128;
    case 7: return (uint64_t)random_below(random, 16);
    default: return (uint64_t)1 << random_below(random, 15);
    }
}

static void change(Walk *walk, uint32_t index) {
    const ptxloom_param *param = &walk->kernel->params[index];
    ptxloom_argument *value = &walk->latest.values[index];
    value->u64 = param->kind >= PTXLOOM_IN ? random_address(walk, index) : random_number(walk);
    if (param->kind == PTXLOOM_SCALAR && param->type == PTXLOOM_TYPE_F32)
        value->f32 = (float)value->i64;
    else if (param->kind == PTXLOOM_SCALAR && param->type == PTXLOOM_TYPE_F64)
        value->f64 = (double)value->i64;
}

/* Equal dims meet most requirements. Some are 1, as a batch or a stride would be, and some
 * scalars are 0. */
static void restart(Walk *walk) {
    uint64_t size = (uint64_t)1 << random_below(&walk->random, 15);
    int eighths = random_below(&walk->random, 5);
    for (uint32_t i = 0; i < walk->kernel->param_count; i++) {
        uint64_t number = random_below(&walk->random, 8) < eighths ? 1 : size;
        bool is_tensor = walk->kernel->params[i].kind >= PTXLOOM_IN;
        if (walk->kernel->params[i].kind == PTXLOOM_SCALAR && !random_below(&walk->random, 4))
            number = 0;
        walk->latest.values[i].u64 = is_tensor ? place_of(i) : number;
    }
}

int walk_on(Walk *walk, const ptxloom_device_info *device) {
    const ptxloom_kernel *kernel = walk->kernel;
    assert(kernel->param_count <= MOST_PARAMS);
    walk->latest = walk->accepted;
    if (walk->steps++ % RESTART == 0) {
        restart(walk);
    } else {
        for (int changes = random_below(&walk->random, 3); changes >= 0; changes--)
            change(walk, (uint32_t)random_below(&walk->random, (int)kernel->param_count));
    }
    ptxloom_choice choice;
    if (ptxloom_choose_plan(kernel, device, walk->latest.values, NULL, &choice, NULL))
        return -1;
    walk->accepted = walk->latest;
    return (int)choice.plan;
}
