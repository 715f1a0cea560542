/* From a launch table's chunks to the bytes that the driver takes. */
#ifndef PTXLOOM_RUNTIME_IMAGE_H
#define PTXLOOM_RUNTIME_IMAGE_H

#include <ptxloom/table.h>

/* One of a plan's images and then a NUL, for the caller to free; or NULL if there is no memory. */
char *ptxloom_read_image(const ptxloom_plan *plan, uint32_t index);

#endif
