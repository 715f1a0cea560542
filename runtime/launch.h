/* A launch in two halves, so that a sharded one can prepare every shard before it enqueues any. */
#ifndef PTXLOOM_RUNTIME_LAUNCH_H
#define PTXLOOM_RUNTIME_LAUNCH_H

#include "runtime/call.h"
#include "runtime/module.h"
#include "runtime/scratch.h"

typedef struct Launch {
    Call call;
    uint32_t plan;
    const Module *module; /* NULL if every grid is empty */
    Scratch scratch;
    View lent; /* the stream's lent buffer, if the launch uses it */
} Launch;

/* Given a call that has begun, does all that can be refused: checks it, chooses its plan, loads
 * that, and finds scratch. After a failure there is nothing to finish. */
ptxloom_status ptxloom_prepare_launch(Launch *launch, ptxloom_stream stream);

/* Enqueues the passes unless `status` is a failure, which it then returns, and lets scratch go. */
ptxloom_status ptxloom_finish_launch(Launch *launch, ptxloom_stream stream, ptxloom_status status);

#endif
