/* A tensor on the host, laid out by its declared strides as it will be on the device. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_TENSOR_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_TENSOR_H

#include "generator/testing/eval/eval.h"
#include "generator/testing/harness/npy.h"

/* What lies round a tensor and in its gaps. It is a NaN in every float type. */
enum { POISON = 0xff };

typedef struct Tensor {
    const Param *param;
    Extents shape, strides;
    int64_t count; /* of elements */
    int64_t size;  /* in bytes, from the first element to the end of the last */
    uint8_t *bytes;
} Tensor;

/* Works out all but the bytes. False if the count or the size is beyond `limit`. The arguments must
 * have passed the launcher's checks. */
bool tensor_measure(Arena *arena, const Param *param, const Argument *arguments, int64_t limit,
                    Tensor *tensor);

bool same_extents(const Extents *a, const Extents *b);

/* Makes the bytes, which are zeros. It touches none of them. */
void tensor_allocate(Arena *arena, Tensor *tensor);

/* Puts POISON between the elements, and zeros in them. */
void tensor_poison_gaps(Tensor *tensor);

/* Where an element starts, by its place in row-major order. */
int64_t tensor_offset(const Tensor *tensor, int64_t index);

/* How many elements, starting at each multiple of that, lie side by side. */
int64_t tensor_run(const Tensor *tensor);

/* Walks the elements in row-major order, faster than tensor_offset can find them.
 *
 *     for (Element at = tensor_first(tensor); at.index < tensor->count; tensor_next(tensor, &at))
 */
typedef struct Element {
    int64_t index, offset;
    int64_t left; /* along the last dimension, counting this one */
} Element;

static inline Element tensor_first(const Tensor *tensor) {
    return (Element){.left = VEC_LAST(tensor->shape)};
}

static inline void tensor_next(const Tensor *tensor, Element *at) {
    if (++at->index == tensor->count)
        return;
    if (--at->left)
        at->offset += VEC_LAST(tensor->strides) * tensor->param->type.bytes;
    else
        *at = (Element){at->index, tensor_offset(tensor, at->index), VEC_LAST(tensor->shape)};
}

/* The stretches of a tensor's memory that hold its elements, without the wide gaps between them. */
typedef struct Pieces {
    Tensor starts; /* its elements are the first of each piece */
    int64_t bytes; /* in each */
} Pieces;

Pieces tensor_pieces(Arena *arena, const Tensor *tensor);

/* False if each dimension steps over all of those with shorter strides. */
bool tensor_may_overlap(const Tensor *tensor);

/* Whether two positions do share an element. */
bool tensor_overlaps(Arena *arena, const Tensor *tensor);

/* `y[3, 17]` */
const char *tensor_element_name(Arena *arena, const Tensor *tensor, int64_t index);

/* The scalars in an element: itself, or those of a record's fields. */
typedef struct Leaf {
    const char *path; /* "" or `.qs[3]` */
    ScalarType type;
    int64_t offset;
} Leaf;

typedef VEC(Leaf) Leaves;

Leaves element_leaves(Arena *arena, ElementType type);

/* ---- As arrays: floats that NumPy lacks are f32, and a record is one more dimension of u8 ---- */

/* Gives NULL, or else why the array does not suit the tensor, in words that follow its name. */
const char *tensor_from_array(Arena *arena, Tensor *tensor, const Array *array);

Array tensor_to_array(Arena *arena, const Tensor *tensor);

/* Reads a .npy file, and answers as npy_read does. */
const char *array_load(Arena *arena, const char *path, Array *array);

#endif
