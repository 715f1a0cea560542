/* Recognises a pass that is a matrix product over two axes of its grid, with any epilogue. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_PRODUCT_H
#define PTXLOOM_GENERATOR_PROGRAM_PRODUCT_H

#include "generator/program/trees.h"

typedef struct Product {
    /* The grid's two tile axes. The result is contiguous along the columns, so as a rule the rows
     * are the tokens or pixels, of which there may be any number. */
    const Axis *rows, *columns;
    AxisList summed;   /* the tile axis of each dot */
    const Expr *outer; /* the steps of the first dot's other binders, as a convolution's taps */
    int operand_bytes; /* of an element, as the dots take it */
    int result_bytes;  /* of the widest that is stored for each position */
    int accumulators;  /* tiles of them, in 32-bit registers */
    int row_operands;  /* tiles that an iteration loads for the rows, and for the columns */
    int column_operands;
    int epilogue; /* about how many instructions each result takes after its sum */
    bool on_tensor_cores;
    bool has_fp8;      /* whose accumulator Hopper must move to other registers as it goes */
    bool has_computed; /* an operand is more than a load */
    bool has_gathered; /* a subscript is more than an axis and an offset, so TMA may not load it */
} Product;

/* False if the pass is of another kind. */
bool find_product(Arena *arena, const Pass *pass, Product *product);

#endif
