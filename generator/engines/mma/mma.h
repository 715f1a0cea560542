/* What the MMA engines share.
 *
 * A dot's m, n and k need not be single axes: each is a list of bits, drawn from the axes that only
 * the first operand has, that only the second has, and that are summed. The instruction takes the
 * lowest bits of each list, warps take the highest, and registers are what is left. */
#ifndef PTXLOOM_GENERATOR_ENGINES_MMA_MMA_H
#define PTXLOOM_GENERATOR_ENGINES_MMA_MMA_H

#include "generator/analysis/budget.h"
#include "generator/engines/engines.h"

enum { SPARE_REGISTERS = 40 }; /* what a thread needs beside wgmma's operands, which cannot spill */

/* What the rest of the pass would like of a dot. */
typedef struct DotContext {
    AxisSet minor;  /* results had best run along these */
    AxisSet summed; /* dots sum over these */
    bool held[2];   /* which operands come from registers */
    Budget budget;
    ValueMap widened; /* for each block-scaled dot, a copy of what it was */
    /* Columns of tensor memory: for the accumulators that last, and for the most that one dot needs
     * beside those. */
    int lasting_columns, passing_columns;
} DotContext;

/* Plans a DOT, or a FOLD that is a contraction, with the first engine that the schedule allows and
 * that suits it. Gives its result's layout. With `explains` it says what it chose, and why. */
Layout choose_mma_engine(Unit *unit, Value *op, DotContext *context, bool explains);

/* Gives a dot its codes and scales as operands, or else says why not. `has_scales` tells whether it
 * has any, and the target an instruction for some. */
const char *use_block_scales(Unit *unit, Value *dot, bool *has_scales);

/* ---- For the engines ---- */

/* The bits of one side's scales: those within a word, then the side's, then the other runs. */
Bits scale_bits(const AxisTable *table, const Dot *dot, int side);

/* Whether the second operand would do better as the first. */
bool should_swap(const AxisTable *table, const Value *dot, const DotContext *context);

/* Fills in m, n and k, after swapping the operands if told to. */
void find_sides(Unit *unit, Value *dot, const DotContext *context, bool swap);

/* The bits of some axes, those of the `first` ones first, padded to a length. */
Bits side_bits(const AxisTable *table, AxisSet axes, AxisSet first, int length);

/* Batches go to the warps first, from this thread bit on. */
Layout spread_batches(Unit *unit, const Value *dot, int first);

/* Hands out the warps' bits from the top of two lists, so that a warp's share stays square; or from
 * the first list for as long as it lasts. `floor` of each list is not to be had. */
void spread_warps(Unit *unit, Layout *layout, const Bits *lists[2], const int floor[2],
                  bool first_only);

/* Sets the operands' layouts from those of the warps and the instruction, and gives the result's.
 */
Layout add_lanes(Dot *dot, Layout warps);

/* Plans for an operand to be read straight from shared memory, if a copy can put it there along k,
 * or for 16-bit types along its other side. If `anyhow`, threads may put it there. */
bool place_operand(Unit *unit, Value *dot, int side, int side_bits, bool anyhow);

/* Plans for an engine whose m is long while its n need not be, and that reads its second operand
 * from shared memory. `plan_sides` is tried with the operands one way round, and then the other. */
typedef const char *SidesPlanner(Unit *unit, Value *dot, DotContext *context, bool anyhow,
                                 Layout *layout);
const char *plan_either_way(Unit *unit, Value *dot, DotContext *context, Layout *layout,
                            SidesPlanner *plan_sides);

/* The bits that a fragment's list, such as "k1 k2 m0", stands for. */
Bits fragment_bits(const Dot *dot, const char *list);

/* The bits of k beyond one instruction's, which number its slices. */
Bits dot_slices(const Dot *dot);

/* How many slices are summed from zero before joining the accumulator in f32; 0 if they go straight
 * into it. */
uint32_t slices_summed_apart(const Unit *unit, const Dot *dot);

/* A register of the first operand's fragment, with the dot's sign. */
Value *with_sign(Graph *graph, const Dot *dot, Value *word);

#endif
