/* `ptxloom ptx`: prints one PTX module. */
#include "generator/cli/cli.h"

#include <stdio.h>

static ExitStatus run_ptx(Invocation *invocation) {
    Arena *arena = invocation->arena;
    const Target *target = invocation->target ? invocation->target : target_baseline();
    LoadedSpec loaded;
    ExitStatus status = load_spec(invocation, invocation->operands.items[0], &loaded);
    if (status)
        return status;
    VEC(const Plan *) plans = {0};
    FOR_EACH (int, variant, loaded.variants) {
        const Compiled *compiled =
            compile_variant(invocation, arena, loaded.spec, *variant, &target, 1);
        if (!compiled)
            return STATUS_FAILURE;
        if (option_value(invocation, &for_option)) {
            ImaginedLaunch launch;
            status = imagine_launch(invocation, compiled, target, &launch);
            if (status)
                return status;
            VEC_PUSH(arena, &plans, &compiled->plans.items[launch.choice.plan]);
            continue;
        }
        FOR_EACH (const Plan, plan, compiled->plans)
            VEC_PUSH(arena, &plans, plan);
    }
    fputs(module_text(arena, plans.items, plans.count), stdout);
    return STATUS_SUCCESS;
}

const Command ptx_command = {
    .name = "ptx",
    .usage = "SPEC [--for M=4096,N=4096]",
    .summary = "print a spec's PTX",
    .details = "Prints one PTX module with every entry of every variant, for sm_80 or --target.\n"
               "With --for it prints only the entries that such a launch would use. A dim that\n"
               "--for leaves out is taken to suit the fast code and to meet no schedule's `when`.",
    .least_operands = 1,
    .most_operands = 1,
    .options = (const Option *const[]){&for_option, SPEC_OPTIONS, NULL},
    .run = run_ptx,
};
