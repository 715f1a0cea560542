/* Scatters every tensor, launches the shards and gathers the outputs, all by the runtime's public
 * functions, as a user's program would. */
#include "generator/cli/shard.h"

#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_SHARDS = 4096, MOST_EMULATED_DEVICES = 16 };

const Option split_option = {"--split", "M=4[,N=2]", "shard one or two dims over the devices",
                             .repeats = true};

ExitStatus read_splits(Invocation *invocation, ptxloom_sharding *sharding) {
    StringList items = option_list(invocation, &split_option);
    *sharding = (ptxloom_sharding){.stream_count = 1};
    if (items.count > COUNT_OF(sharding->split))
        return usage_error(invocation, "--split takes one dim, or two for a mesh");
    for (int i = 0; i < items.count; i++) {
        Setting setting;
        char *end = NULL;
        long parts = split_setting(invocation->arena, items.items[i], &setting)
                         ? strtol(setting.value, &end, 10)
                         : 0;
        if (parts < 1 || *end || parts > MOST_SHARDS / sharding->stream_count)
            return usage_error(invocation, "--split takes DIM=PARTS, for 1 to %d shards, not `%s`",
                               MOST_SHARDS, items.items[i]);
        sharding->split[i] = (ptxloom_split){setting.name, (int)parts};
        sharding->stream_count *= (int)parts;
    }
    int count = sharding->stream_count;
    count = count < MOST_EMULATED_DEVICES ? count : MOST_EMULATED_DEVICES;
    system_set_environment("PTXLOOM_EMULATOR_DEVICES",
                           string_format(invocation->arena, "%d", count), false);
    return STATUS_SUCCESS;
}

typedef struct Group {
    Launch *launch;
    ptxloom_sharding sharding;
    ptxloom_stream *streams;
    int device_count;
    VEC(int64_t) dims;
} Group;

static ptxloom_sharded_tensor sharded(const Group *group, const Operand *operand) {
    return (ptxloom_sharded_tensor){group->launch->runnable->table, &group->sharding,
                                    operand->tensor.param->name, group->dims.items,
                                    (size_t)group->dims.count};
}

static ptxloom_status run_group(Group *group) {
    Launch *launch = group->launch;
    int shards = group->sharding.stream_count;
    ptxloom_status status = ptxloom_device_count(&group->device_count);
    for (int i = 0; !status && i < shards; i++) {
        status = ptxloom_set_device(i % group->device_count);
        status = status ? status : ptxloom_stream_create(&group->streams[i]);
    }
    for (int i = 0; !status && i < launch->count; i++) {
        Operand *operand = &launch->operands[i];
        if (!operand->owner)
            continue;
        ptxloom_sharded_tensor tensor = sharded(group, operand);
        void **pointers = NEW_ARRAY(launch->arena, void *, shards);
        status = ptxloom_shards_malloc(&tensor, pointers);
        launch->packed[i].pointer = status ? NULL : pointers;
        status = status ? status : ptxloom_scatter(&tensor, pointers, operand->stored.bytes);
    }
    if (!status)
        status = ptxloom_launch_sharded(launch->runnable->table, &group->sharding, launch->packed,
                                        (size_t)launch->count);
    for (int i = 0; !status && i < launch->count; i++) {
        Operand *operand = &launch->operands[i];
        if (!operand->owner || operand->tensor.param->kind == PARAM_IN)
            continue;
        ptxloom_sharded_tensor tensor = sharded(group, operand);
        status = ptxloom_gather(&tensor, operand->stored.bytes, launch->packed[i].pointer);
        launch_unpack(launch, operand, operand->stored.bytes);
    }
    return status;
}

static void print_shards(const Group *group) {
    const ptxloom_kernel *table = group->launch->runnable->table;
    for (int shard = 0; shard < group->sharding.stream_count; shard++) {
        printf("shard %d on device %d", shard, shard % group->device_count);
        int step = group->sharding.stream_count;
        for (int i = 0; i < 2 && group->sharding.split[i].dim; i++) {
            const ptxloom_split *split = &group->sharding.split[i];
            int dim = 0;
            while (strcmp(table->params[dim].name, split->dim) != 0)
                dim++;
            step /= split->parts;
            ptxloom_range range;
            ptxloom_shard_range(group->launch->packed[dim].i64, split->parts,
                                shard / step % split->parts, table->params[dim].split_multiple,
                                &range);
            printf("%s %s = %lld from %lld", i ? "," : ":", split->dim, (long long)range.count,
                   (long long)range.start);
        }
        putchar('\n');
    }
}

const char *launch_shards(Launch *launch, ptxloom_sharding sharding) {
    Group group = {launch, sharding,
                   .streams = NEW_ARRAY(launch->arena, ptxloom_stream, sharding.stream_count)};
    group.sharding.streams = group.streams;
    launch_pack(launch);
    for (int i = 0; i < launch->count; i++) {
        const Param *param = launch->operands[i].tensor.param;
        if (param && param->table)
            return string_format(
                launch->arena,
                "--split cannot copy %s to other devices, since it is a table of pointers",
                param->name);
        if (launch->runnable->table->params[i].kind == PTXLOOM_DIM)
            VEC_PUSH(launch->arena, &group.dims, launch->packed[i].i64);
    }
    const char *error = run_group(&group) ? string_copy(launch->arena, ptxloom_last_error()) : NULL;
    if (!error)
        print_shards(&group);
    for (int i = 0; i < launch->count; i++) {
        if (launch->operands[i].tensor.param && launch->packed[i].pointer) {
            ptxloom_sharded_tensor tensor = sharded(&group, &launch->operands[i]);
            ptxloom_shards_free(&tensor, (void *)launch->packed[i].pointer);
        }
    }
    for (int i = 0; i < sharding.stream_count; i++)
        ptxloom_stream_destroy(group.streams[i]);
    return error;
}
