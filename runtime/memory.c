/* Device memory, and copies to and from it. */
#include "runtime/context.h"
#include "runtime/scratch.h"
#include "runtime/unstored.h"

ptxloom_status ptxloom_malloc(void **device, size_t bytes) {
    NOT_NULL(device);
    *device = NULL;
    Scope scope;
    TRY(ptxloom_enter(&scope, NULL));
    CUdeviceptr address = 0;
    CUresult result = bytes ? scope.driver->allocate(&address, bytes) : 0;
    if (result == RESULT_OUT_OF_MEMORY && ptxloom_trim_pool(&scope))
        result = scope.driver->allocate(&address, bytes);
    if (result)
        return ptxloom_driver_fail(result, "allocating %zu bytes", bytes);
    *device = (void *)(uintptr_t)address;
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_free(void *device) {
    if (!device)
        return PTXLOOM_OK;
    Scope scope;
    TRY(ptxloom_enter(&scope, NULL));
    ptxloom_end_loans(&scope, device_address(device));
    ptxloom_forget_marked(device);
    CUresult result = scope.driver->release(device_address(device));
    return result ? ptxloom_driver_fail(result, "freeing %p", device) : PTXLOOM_OK;
}

static ptxloom_status finish(const Scope *scope, CUresult result, const char *doing, size_t bytes) {
    return leave(scope,
                 result ? ptxloom_driver_fail(result, "%s %zu bytes", doing, bytes) : PTXLOOM_OK);
}

/* A copy from pinned memory is still reading it when the driver returns, hence the wait. */
ptxloom_status ptxloom_upload(ptxloom_stream stream, void *device, const void *host, size_t bytes) {
    if (!bytes)
        return PTXLOOM_OK;
    NOT_NULL(device);
    NOT_NULL(host);
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    CUresult result = scope.driver->upload(device_address(device), host, bytes, stream);
    return finish(&scope, result ? result : scope.driver->stream_synchronize(stream), "uploading",
                  bytes);
}

ptxloom_status ptxloom_download(ptxloom_stream stream, void *host, const void *device,
                                size_t bytes) {
    if (!bytes)
        return PTXLOOM_OK;
    NOT_NULL(host);
    NOT_NULL(device);
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    CUresult result = scope.driver->download(host, device_address(device), bytes, stream);
    return finish(&scope, result ? result : scope.driver->stream_synchronize(stream), "downloading",
                  bytes);
}

ptxloom_status ptxloom_copy(ptxloom_stream stream, void *to, const void *from, size_t bytes) {
    if (!bytes)
        return PTXLOOM_OK;
    NOT_NULL(to);
    NOT_NULL(from);
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    CUresult result = scope.driver->copy(device_address(to), device_address(from), bytes, stream);
    return finish(&scope, result, "copying", bytes);
}

ptxloom_status ptxloom_memset(ptxloom_stream stream, void *device, int byte, size_t bytes) {
    if (!bytes)
        return PTXLOOM_OK;
    NOT_NULL(device);
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    CUresult result =
        scope.driver->fill(device_address(device), (unsigned char)byte, bytes, stream);
    return finish(&scope, result, "setting", bytes);
}
