/* `ptxloom run --split`: the same launch over a group of devices. */
#ifndef PTXLOOM_GENERATOR_CLI_SHARD_H
#define PTXLOOM_GENERATOR_CLI_SHARD_H

#include "generator/cli/cli.h"
#include "generator/testing/harness/launch.h"

extern const Option split_option;

/* Reads --split, and leaves the first dim NULL without it. Call it before the device is opened: it
 * asks the emulator for a device for each shard. */
ExitStatus read_splits(Invocation *invocation, ptxloom_sharding *sharding);

/* In place of launch_upload and launch_run. Shards take the devices in turn. */
const char *launch_shards(Launch *launch, ptxloom_sharding sharding);

#endif
