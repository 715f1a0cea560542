/* Each kernel's stub against its table, on random arguments and devices: it declines what the
 * table refuses, views that interleave and the compiler's own splits, and otherwise gives the same
 * plan, grids and arguments. */
#include "runtime/call.h"
#include "tests/runtime/support.h"
#include "tests/runtime/walk.h"

#include <inttypes.h>
#include <stdio.h>

enum { STEPS = 14000, MOST_PLANS = 256 };

/* The capability, multiprocessors, shared memory and PTX version. */
static const ptxloom_device_info devices[] = {
    {"", 75, 40, 64 << 10, .ptx_version = 90},    {"", 80, 108, 163 << 10, .ptx_version = 90},
    {"", 89, 3, 99 << 10, .ptx_version = 90},     {"", 90, 132, 227 << 10, .ptx_version = 90},
    {"", 90, 16, 227 << 10, .ptx_version = 80},   {"", 90, 114, 48 << 10, .ptx_version = 90},
    {"", 100, 148, 227 << 10, .ptx_version = 87}, {"", 103, 148, 227 << 10, .ptx_version = 90},
    {"", 120, 170, 99 << 10, .ptx_version = 90},
};

static void expect_equal(const Walk *walk, const char *what, uint64_t stub, uint64_t table) {
    if (stub == table)
        return;
    for (uint32_t i = 0; i < walk->kernel->param_count; i++)
        printf("%s = %#" PRIx64 "\n", walk->kernel->params[i].name, walk->latest.values[i].u64);
    fail_msg("%s: %s is %#" PRIx64 " by the stub and %#" PRIx64 " by the table", walk->kernel->name,
             what, stub, table);
}

static void compare_entry(const Walk *walk, const ptxloom_entry *entry, const uint64_t *stub,
                          const uint64_t *table) {
#define COMPARE(what, slot) expect_equal(walk, what, stub[slot], table[slot])
    for (int axis = 0; axis < 3; axis++)
        COMPARE("a grid", entry->grid[axis]);
    for (unsigned i = 0; i < entry->argument_count; i++)
        COMPARE("an argument", entry->arguments[i]);
    for (const uint32_t *at = entry->extras; at && *at; at = ptxloom_next_extra(at)) {
        for (uint32_t word = 0; *at == PTXLOOM_EXTRA_TENSOR_MAP && word < at[1]; word++) {
            if (word == 0 || (word > 2 && word % 3 < 2))
                COMPARE("a tensor map", at[2 + word]);
        }
    }
#undef COMPARE
}

/* Whether an axis steps less far than those with lesser strides reach. */
static bool interleaves_itself(const View *view) {
    const uint16_t *extents = view->tensor->shape, *strides = extents + view->tensor->rank;
    bool found = false;
    for (unsigned i = 0; i < view->tensor->rank; i++) {
        uint64_t reach = 0, stride = view->slots[strides[i]];
        for (unsigned j = 0; j < view->tensor->rank; j++) {
            if (j != i && view->slots[strides[j]] <= stride)
                reach += view->slots[strides[j]] * (view->slots[extents[j]] - 1);
        }
        found |= view->slots[extents[i]] > 1 && stride <= reach;
    }
    return found;
}

static bool interleaves(const Call *call) {
    bool found = false;
    for (uint32_t i = 0; i < call->kernel->param_count; i++) {
        View a = view_of(call, i);
        if (!a.span || a.tensor->kind == PTXLOOM_IN)
            continue;
        found |= interleaves_itself(&a);
        for (uint32_t j = 0; j < call->kernel->param_count; j++) {
            View b = view_of(call, j);
            found |=
                a.address != b.address && ptxloom_overlap(a.address, a.span, b.address, b.span);
        }
    }
    return found;
}

/* Whether the launch takes a plan that splits, or would but for its guards. */
static bool prefers_a_split(const Walk *walk, const ptxloom_device_info *device) {
    const char *passed_over[MOST_PLANS];
    ptxloom_choice choice;
    OK(ptxloom_choose_plan(walk->kernel, device, walk->latest.values, NULL, &choice, passed_over));
    bool prefers = false;
    for (uint32_t i = 0; i <= choice.plan; i++) {
        const ptxloom_plan *plan = &walk->kernel->plans[i];
        prefers |= has_optional_scratch(plan) &&
                   (i == choice.plan || (passed_over[i] && passed_over[i] != plan->when.text));
    }
    return prefers;
}

static void compare(Walk *walk, const ptxloom_device_info *device, int chosen) {
    const ptxloom_kernel *kernel = walk->kernel;
    uint64_t slots[PTXLOOM_SHORTCUT_SLOTS];
    uint64_t scratch = random_bits(&walk->random) * PTXLOOM_SCRATCH_ALIGNMENT;
    memset(slots, 0x5a, kernel->slot_count * sizeof *slots);
    int prepared = launch_stub_of(kernel)->prepare(walk->latest.values, device, scratch, slots);
    if (prepared >= 0 || chosen < 0)
        expect_equal(walk, "the plan", (uint64_t)prepared, (uint64_t)chosen);
    if (chosen < 0)
        return;
    Call call;
    uint32_t index = 0;
    OK(ptxloom_call_begin(&call, kernel, walk->latest.values, NULL));
    OK(ptxloom_call_check(&call));
    if (prepared < 0) {
        expect_equal(walk, "whether it splits or views interleave", true,
                     prefers_a_split(walk, device) || interleaves(&call));
        ptxloom_call_end(&call);
        return;
    }
    OK(ptxloom_call_choose(&call, device, &index, NULL));
    const ptxloom_plan *plan = &kernel->plans[index];
    call.slots[scratch_slot(kernel)] = scratch;
    ptxloom_run_steps(kernel->steps, plan->grids_end, plan->end, call.slots);
    expect_equal(walk, "scratch", slots[plan->scratch_bytes], call.slots[plan->scratch_bytes]);
    for (uint32_t i = 0; i < plan->entry_count; i++)
        compare_entry(walk, &plan->entries[i], slots, call.slots);
    ptxloom_call_end(&call);
}

TEST(stubs_agree_with_their_tables) {
    uint32_t plans = 0, plans_reached = 0;
    for (const ptxloom_kernel *const *kernel = listed_kernels; *kernel; kernel++) {
        assert_non_null(launch_stub_of(*kernel));
        assert_true((*kernel)->plan_count <= MOST_PLANS);
        Walk walk = {.kernel = *kernel};
        bool reached[MOST_PLANS] = {0};
        int refusals = 0;
        for (int step = 0; step < STEPS; step++) {
            const ptxloom_device_info *device = &devices[step % COUNT_OF(devices)];
            int plan = walk_on(&walk, device);
            compare(&walk, device, plan);
            refusals += plan < 0;
            if (plan >= 0 && !reached[plan])
                plans_reached += reached[plan] = true;
        }
        if (refusals == STEPS)
            fail_msg("the walk found no launch of %s", (*kernel)->name);
        plans += (*kernel)->plan_count;
    }
    printf("%" PRIu32 " of %" PRIu32 " plans were reached\n", plans_reached, plans);
    assert_true(plans_reached >= plans * 3 / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(stubs_agree_with_their_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
