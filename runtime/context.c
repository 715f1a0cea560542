/* Contexts and devices. The runtime creates no context but the primary ones, which it shares with
 * the CUDA runtime, and like that runtime it keeps them until the process ends. */
#include "runtime/context.h"

#include <string.h>

static ptxloom_status use_primary(const Driver *driver, int device, CUcontext *context) {
    CUresult result = driver->retain_primary(context, device);
    result = result ? result : driver->set_current(*context);
    return result ? ptxloom_driver_fail(result, "opening device %d", device) : PTXLOOM_OK;
}

/* A primary context that was reset stays current, and comes back to life when it is retained. */
static ptxloom_status revive(Scope *scope, CUresult result) {
    const Driver *driver = scope->driver;
    if (result != RESULT_CONTEXT_IS_DESTROYED && result != RESULT_INVALID_CONTEXT)
        return ptxloom_driver_fail(result, "identifying the context");
    int count = 0;
    driver->device_count(&count);
    for (int device = 0; device < count; device++) {
        CUcontext primary;
        if (driver->retain_primary(&primary, device) != 0)
            continue;
        if (primary == scope->context)
            return driver_status(driver->context_id(primary, &scope->id), "reopening the device");
        driver->release_primary(device);
    }
    return ptxloom_fail(PTXLOOM_ERROR_DRIVER,
                        "the context has been destroyed; make another current, as "
                        "ptxloom_set_device does");
}

/* On CUDA 12.6, cuStreamGetCtx refuses the stream of a green context. */
static CUresult find_stream_context(const Driver *driver, CUstream stream, CUcontext *context) {
    if (!driver->stream_contexts)
        return driver->stream_context(stream, context);
    CUgreenCtx green = NULL;
    CUresult result = driver->stream_contexts(stream, context, &green);
    return result || !green ? result : driver->green_context(context, green);
}

ptxloom_status ptxloom_enter(Scope *scope, ptxloom_stream stream) {
    TRY(ptxloom_driver_open(&scope->driver));
    const Driver *driver = scope->driver;
    CUcontext current = NULL;
    TRY(driver_status(driver->get_current(&current), "finding the current context"));
    if (!is_default_stream(stream))
        TRY(driver_status(find_stream_context(driver, stream, &scope->context),
                          "finding the stream's context"));
    else if (!current)
        TRY(use_primary(driver, 0, &current));
    if (is_default_stream(stream))
        scope->context = current;

    CUresult result = driver->context_id(scope->context, &scope->id);
    if (result)
        TRY(revive(scope, result));
    scope->stream = stream;
    scope->pushed = scope->context != current;
    if (scope->pushed)
        TRY(driver_status(driver->push_current(scope->context), "entering the stream's context"));
    return PTXLOOM_OK;
}

ptxloom_status ptxloom_device_count(int *count) {
    NOT_NULL(count);
    *count = 0;
    const Driver *driver;
    TRY(ptxloom_driver_open(&driver));
    return driver_status(driver->device_count(count), "counting the devices");
}

static ptxloom_status open_for_device(int device, const Driver **driver) {
    TRY(ptxloom_driver_open(driver));
    int count;
    TRY(ptxloom_device_count(&count));
    if (device >= 0 && device < count)
        return PTXLOOM_OK;
    return ptxloom_fail(PTXLOOM_ERROR_ARGUMENT, "there is no device %d: the driver shows %d",
                        device, count);
}

/* PTX 8.0 came with CUDA 12.0, and they rose together but for 12.6, which brought no new PTX. */
static int ptx_version_of(int driver_version) {
    int major = driver_version / 1000, minor = driver_version % 1000 / 10;
    return (major - 4) * 10 + (major == 12 && minor >= 6 ? minor - 1 : minor);
}

ptxloom_status ptxloom_describe_device(int device, ptxloom_device_info *info) {
    NOT_NULL(info);
    memset(info, 0, sizeof *info);
    const Driver *driver;
    TRY(open_for_device(device, &driver));
    int major = 0, minor = 0;
    const struct {
        int attribute, *value;
    } attributes[] = {{DEVICE_MAJOR, &major},
                      {DEVICE_MINOR, &minor},
                      {DEVICE_MULTIPROCESSORS, &info->multiprocessors},
                      {DEVICE_SHARED_BYTES, &info->shared_bytes}};
    CUresult result = driver->device_name(info->name, sizeof info->name - 1, device);
    result = result ? result : driver->device_memory(&info->memory_bytes, device);
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes && !result; i++)
        result = driver->device_attribute(attributes[i].value, attributes[i].attribute, device);
    info->capability = major * 10 + minor;
    info->ptx_version = ptx_version_of(driver->version);
    info->emulated = driver->last_report != NULL;
    return driver_status(result, "describing the device");
}

ptxloom_status ptxloom_set_device(int device) {
    const Driver *driver;
    CUcontext context;
    TRY(open_for_device(device, &driver));
    return use_primary(driver, device, &context);
}

ptxloom_status ptxloom_get_device(int *device) {
    NOT_NULL(device);
    Scope scope;
    TRY(ptxloom_enter(&scope, NULL));
    return driver_status(scope.driver->context_device(device), "finding the current device");
}
