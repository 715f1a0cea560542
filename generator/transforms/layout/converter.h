/* The state that the two files of the `conversions` pass share. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_LAYOUT_CONVERTER_H
#define PTXLOOM_GENERATOR_TRANSFORMS_LAYOUT_CONVERTER_H

#include "generator/analysis/budget.h"

typedef struct Converter {
    Unit *unit;
    Graph *graph;
    ValueMap origins;
    ValueMap versions, operands, placed; /* Version lists: any tile, loaded operands, wgmma's */
    ValueMap staged;                     /* the latest shared store of each tile */
    ValueList loads; /* shared loads, held back so that one barrier serves all a dot's operands */
    Bits fragment;   /* of the dot's operand at hand */
    bool has_contractions, has_dots;
    Budget budget;
    const Region *hoister; /* the last loop to keep operands in registers, and their bytes */
    int hoisted_bytes;
    int64_t spare;                  /* see spare_shared */
    const Value *operand;           /* the one being stored to shared memory, or NULL */
    int warp_axes[MAX_THREAD_BITS]; /* 1 + the axis of each length that numbers warps */
    ValueMap steady;                /* the values that no other block can change */
} Converter;

/* ---- conversions.c ---- */

/* Looks in one of the converter's maps for `value` in this layout. NULL unless a version is there
 * and in scope. */
Value *recall_version(const Converter *converter, const ValueMap *map, const Value *value,
                      const Layout *layout);
Value *remember_version(Converter *converter, ValueMap *map, const Value *value,
                        const Layout *layout, Value *result);

Value *in_layout(Converter *converter, Value *value, const Layout *layout);

/* A pure value like this one, on what `make` gives for its operands. */
typedef Value *Maker(Converter *converter, Value *value, const Layout *layout);
Value *remake(Converter *converter, Value *value, const Layout *layout, Maker *make);

/* The load itself, made by each thread for its own elements. */
Value *load_in_layout(Converter *converter, Value *load, const Layout *layout);

/* A SHARED_STORE to a new buffer; and a SHARED_LOAD of a tile over `axes`, not yet in any region.
 */
Value *store_to_shared(Converter *converter, Value *value, const Layout *from, const Layout *to);
Value *load_from_shared(Converter *converter, Value *contents, AxisSet axes, const Layout *layout,
                        Reader reader);

/* Whether a tile in this layout is small enough to be kept in registers for a whole loop. */
bool stays_in_registers(const Converter *converter, const Value *tile, const Layout *layout);

/* ---- operands.c ---- */

Value *as_matrix_operand(Converter *converter, const Value *dot, int index);
/* Once a dot has its operands, and before their shared loads: makes its scales unsigned. */
void move_signs(Converter *converter, const Value *dot);

/* The operands of a FOLD that is a contraction are the parts of its terms that lack some of its
 * result's axes. */
Value *as_terms(Converter *converter, Value *value, const Value *fold, ValueMap *memo);

#endif
