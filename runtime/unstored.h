/* Tells which elements of a shard no kernel has stored, so that a gather can leave them alone.
 *
 * That matters only for an output that its kernel may not fill, and that was not scattered first.
 * Such a shard starts full of a marker. For floats it is a NaN that no arithmetic gives, and for
 * bool a byte that is neither 0 nor 1. Other types have no value to spare, so finding the marker
 * proves nothing, and the gather is refused. */
#ifndef PTXLOOM_RUNTIME_UNSTORED_H
#define PTXLOOM_RUNTIME_UNSTORED_H

#include <ptxloom/table.h>

/* Does nothing for a tensor that its kernel fills. */
ptxloom_status ptxloom_mark_shard(const ptxloom_param *tensor, ptxloom_stream stream, void *device,
                                  size_t bytes);

/* True from then until the shard is scattered to or freed, which forget it. */
bool ptxloom_is_marked(const void *device);
void ptxloom_forget_marked(const void *device);

/* Copies a run of a marked shard's elements, but for those that were not stored. */
ptxloom_status ptxloom_copy_stored(const ptxloom_param *tensor, char *to, const char *from,
                                   size_t bytes);

#endif
