#include "runtime/unstored.h"

#include "runtime/error.h"
#include "runtime/platform.h"

#include <stdlib.h>
#include <string.h>

typedef struct Marked {
    struct Marked *next;
    const void *device;
} Marked;

static Marked *marked;
static Lock marking = LOCK_INITIALIZER;

static bool is_wide_float(const ptxloom_param *tensor) {
    return tensor->type >= PTXLOOM_TYPE_BF16 && tensor->type <= PTXLOOM_TYPE_F64;
}

/* 0xfff5, repeated, is a NaN in f16, bf16, f32 and f64 alike. */
static const char *marker_of(const ptxloom_param *tensor) {
    return is_wide_float(tensor) ? "\xf5\xff\xf5\xff\xf5\xff\xf5\xff"
                                 : "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5";
}

ptxloom_status ptxloom_mark_shard(const ptxloom_param *tensor, ptxloom_stream stream, void *device,
                                  size_t bytes) {
    if (!bytes || !ptxloom_find_extra(tensor->extras, PTXLOOM_EXTRA_PARTLY_STORED))
        return PTXLOOM_OK;
    TRY(ptxloom_upload(stream, device, marker_of(tensor), bytes < 8 ? bytes : 8));
    for (size_t done = 8; done < bytes; done *= 2)
        TRY(ptxloom_copy(stream, (char *)device + done, device,
                         bytes - done < done ? bytes - done : done));
    TRY(ptxloom_synchronize(stream));
    Marked *entry = malloc(sizeof *entry);
    if (!entry)
        return ptxloom_fail_host_memory();
    ptxloom_lock(&marking);
    *entry = (Marked){marked, device};
    marked = entry;
    ptxloom_unlock(&marking);
    return PTXLOOM_OK;
}

static Marked **link_to(const void *device) {
    Marked **link = &marked;
    while (*link && (*link)->device != device)
        link = &(*link)->next;
    return link;
}

bool ptxloom_is_marked(const void *device) {
    ptxloom_lock(&marking);
    bool found = *link_to(device);
    ptxloom_unlock(&marking);
    return found;
}

void ptxloom_forget_marked(const void *device) {
    ptxloom_lock(&marking);
    Marked **link = link_to(device), *entry = *link;
    if (entry)
        *link = entry->next;
    ptxloom_unlock(&marking);
    free(entry);
}

/* A record is stored a field at a time, so any of its bytes may be the one that was not. */
ptxloom_status ptxloom_copy_stored(const ptxloom_param *tensor, char *to, const char *from,
                                   size_t bytes) {
    size_t unit = tensor->type == PTXLOOM_TYPE_RECORD ? 1 : (size_t)tensor->element_bytes;
    const char *marker = marker_of(tensor);
    for (size_t at = 0; at < bytes; at += unit) {
        if (memcmp(from + at, marker, unit) != 0)
            memcpy(to + at, from + at, unit);
        else if (!is_wide_float(tensor) && tensor->type != PTXLOOM_TYPE_BOOL)
            return REFUSE("the kernel may not have stored all of %s (%s); scatter it before the "
                          "launch, so that the other elements keep their contents",
                          tensor->name, tensor->declaration);
    }
    return PTXLOOM_OK;
}
