/* Whether strided tensors share memory, as opposed to merely interleaving. */
#ifndef PTXLOOM_RUNTIME_OVERLAP_H
#define PTXLOOM_RUNTIME_OVERLAP_H

#include <ptxloom/table.h>

/* A tensor of a launch, or with no `tensor` a plain run of bytes. */
typedef struct View {
    uint64_t address, span; /* the span is in bytes, below 2^63, and 0 if it is empty */
    const ptxloom_param *tensor;
    const uint64_t *slots;
} View;

/* These are true only where there is proof. The general question is NP-complete, so a search that
 * runs long gives false; that takes three strides of which none nests inside another. */
bool ptxloom_views_overlap(const View *a, const View *b);
bool ptxloom_view_overlaps_itself(const View *view); /* apart from strides of 0 */

#endif
