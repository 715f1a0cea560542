/* NumPy's .npy files, read from and written to memory. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_NPY_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_NPY_H

#include "base/text.h"
#include "base/vec.h"
#include "generator/support/types.h"

typedef VEC(int64_t) Extents;

/* Row-major and little-endian, whatever the file was. */
typedef struct Array {
    ScalarType type;   /* TYPE_COUNT, and no data, for a dtype that the spec format lacks */
    const char *dtype; /* as NumPy would name it */
    Extents shape;
    int64_t count;
    uint8_t *data;
} Array;

/* Reads versions 1 to 3, in either byte order and either memory order. Gives NULL, or else what is
 * wrong, in words that follow the file's name. */
const char *npy_read(Arena *arena, const uint8_t *bytes, size_t length, Array *array);

void npy_write(Text *file, const Array *array);

/* Whether npy_write made the file that starts with these bytes, which a NUL follows. It leaves a
 * comma and a space after the last extent, which NumPy takes but never writes. */
bool npy_is_generated(const char *start, size_t length);

/* NumPy's name for a type, or NULL for those that it lacks. */
const char *npy_dtype(ScalarType type);

/* `[2, 3]` */
const char *extents_text(Arena *arena, const Extents *extents);

#endif
