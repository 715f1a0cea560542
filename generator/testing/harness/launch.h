/* One launch from the host: its arguments, their copies on the device, and what comes back. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_LAUNCH_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_LAUNCH_H

#include "generator/host/table.h"
#include "generator/testing/harness/tensor.h"

/* Opens the GPU, or else the emulator as a `target` device; NULL leaves that to the environment.
 * For `testing` the emulator has its sanitizer on, and is so small that persistent blocks loop.
 * Only the first call in a process can choose. False with the reason in ptxloom_last_error. */
bool device_open(const Target *target, bool testing, ptxloom_device_info *device);

/* Has the emulator report so many multiprocessors from now on. False, and no change, on a GPU. */
bool device_set_multiprocessors(int count);

/* A kernel that is ready to launch. */
typedef struct Runnable {
    const Compiled *compiled;
    const ptxloom_kernel *table;
    const ptxloom_device_info *device;
    size_t scratch_gap; /* that its table was built with */
} Runnable;

/* One whose scratch tensors lie apart, so that a guarded launch sees an overrun from one into the
 * next. Its table is NULL if `compiled` is, or after an error has been reported. */
Runnable runnable_for_testing(Arena *arena, const Compiled *compiled,
                              const ptxloom_device_info *device, Diagnostics *diagnostics);

/* The plan that a launch with these dims and scalars and aligned pointers takes, or -1 with the
 * launcher's refusal in ptxloom_last_error. */
int runnable_plan(Arena *arena, const Runnable *runnable, const Argument *arguments);

/* Whether that launch takes the same plan if the tensor starts one element past an aligned address.
 */
bool runnable_takes_shifted(Arena *arena, const Runnable *runnable, const Argument *arguments,
                            const Param *tensor);

/* The kernel as a device would see it that cannot run the plans before `first`, and prefers that
 * one to the later ones. It loads its own copy of the code, so unload its table after a launch. */
const Runnable *runnable_from_plan(Arena *arena, const Runnable *runnable, int first);

/* A param's part in a launch. */
typedef struct Operand {
    Tensor tensor;
    Tensor stored;         /* as it lies on the device, which for 4-bit elements is two to a byte */
    uint8_t *table;        /* on the device: the pointers to the tensors that `stored` stacks */
    bool shifted;          /* it starts one element past an aligned address */
    struct Operand *owner; /* of its memory: itself, or a tensor that it aliases */
    uint8_t *allocation;   /* on the device, with a margin on each side */
    uint8_t *result;       /* the owner's bytes after the launch, if they may have changed */
} Operand;

/* The functions below give NULL, or else what went wrong. */
typedef struct Launch {
    Arena *arena;
    const Runnable *runnable;
    int count;
    Argument *arguments; /* these three by Param.index */
    Operand *operands;
    ptxloom_argument *packed;
    const Plan *plan;
    void *scratch; /* on the device, if it is lent */
} Launch;

/* Starts a launch with its dims and scalars, unchecked, and no tensors yet. */
void launch_begin(Launch *launch, Arena *arena, const Runnable *runnable,
                  const Argument *arguments);

/* Checks the dims and scalars, and makes zeroed tensors of at most `limit` bytes each. */
const char *launch_prepare(Launch *launch, Arena *arena, const Runnable *runnable,
                           const Argument *arguments, int64_t limit);

/* Gives a tensor the memory of the one that it aliases, if their layouts allow it. */
bool launch_alias(Launch *launch, const Param *param);

/* Makes an optional tensor NULL, or in a table every other entry. */
void launch_leave_out(Launch *launch, const Param *param, bool only_entries);

/* Fills in each operand's `stored`. */
void launch_pack(Launch *launch);

/* Sets an operand's `result`, from bytes that lie as its `stored` does. */
void launch_unpack(Launch *launch, Operand *operand, uint8_t *bytes);

/* Makes an operand's `table`, for `stored` tensors that are stacked on the device from `start`. */
ptxloom_status launch_upload_table(const Launch *launch, Operand *operand, const uint8_t *start);

/* Copies the tensors to the device, with POISON round them, and finds the plan. */
const char *launch_upload(Launch *launch);

/* Runs the kernel, and fetches what it may write. `guarded` also has the emulator refuse any access
 * outside the elements of the tensors and of scratch, and checks that nothing else has changed.
 * It needs a runnable_for_testing. */
const char *launch_run(Launch *launch, bool guarded);

/* Frees the device's memory. */
void launch_release(Launch *launch);

#endif
