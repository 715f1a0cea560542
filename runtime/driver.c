/* Opens the driver that PTXLOOM_DRIVER names, and puts its failures into words. */
#include "runtime/driver.h"

#include "runtime/platform.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_VERSION = 12000 };

static Driver driver;
static AtomicNumber is_open;
static Lock opening = LOCK_INITIALIZER;

/* Returns the first symbol that the library lacks, or NULL. */
static const char *bind_functions(void *library) {
    static const struct {
        const char *symbol;
        size_t offset;
        bool optional;
    } functions[] = {
#define NEEDED(member, symbol, parameters) {#symbol, offsetof(Driver, member), false},
#define LATER(member, symbol, parameters) {#symbol, offsetof(Driver, member), true},
        DRIVER_FUNCTIONS(NEEDED) LATER_DRIVER_FUNCTIONS(LATER)
#undef NEEDED
#undef LATER
    };
    const char *missing = NULL;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        ptxloom_function function = ptxloom_library_function(library, functions[i].symbol);
        memcpy((char *)&driver + functions[i].offset, &function, sizeof function);
        missing = missing || function || functions[i].optional ? missing : functions[i].symbol;
    }
    driver.last_report =
        (const char *(*)(void))ptxloom_library_function(library, "ptxloom_emulator_last_report");
    driver.library = library;
    return missing;
}

static ptxloom_status start(const char *name, const char *missing) {
    const ptxloom_status failed = PTXLOOM_ERROR_NO_DRIVER;
    if (!driver.init || !driver.get_version)
        return ptxloom_fail(failed, "%s is not a CUDA driver: it has no %s", name, missing);
    CUresult result = driver.init(0);
    if (result == RESULT_STUB_LIBRARY)
        return ptxloom_fail(failed,
                            "%s is the CUDA toolkit's stub, which serves only to link against; "
                            "take its folder off the library path and install NVIDIA's driver",
                            name);
    driver.version = 0;
    if (driver.get_version(&driver.version) == 0 && driver.version < OLDEST_VERSION)
        return ptxloom_fail(failed,
                            "%s is too old: it offers CUDA %d.%d, and ptxloom needs 12.0; "
                            "update NVIDIA's driver to r525 or later",
                            name, driver.version / 1000, driver.version % 1000 / 10);
    if (missing)
        return ptxloom_fail(failed, "%s is not a CUDA 12 driver: it has no %s", name, missing);
    if (result == RESULT_NO_DEVICE)
        return ptxloom_fail(failed, "%s finds no GPU; check CUDA_VISIBLE_DEVICES", name);
    if (result)
        ptxloom_driver_fail(result, "starting %s", name);
    return result ? failed : PTXLOOM_OK;
}

static ptxloom_status adopt(void *library, const char *name) {
    ptxloom_status status = start(name, bind_functions(library));
    if (status)
        ptxloom_library_close(library);
    return status;
}

static ptxloom_status open_named(const char *name) {
    void *library = ptxloom_library_open(name);
    if (library)
        return adopt(library, name);
    return ptxloom_fail(PTXLOOM_ERROR_NO_DRIVER, "no CUDA driver: cannot open %s (%s)", name,
                        ptxloom_library_error());
}

static ptxloom_status open_emulator(void) {
    void *library = ptxloom_emulator_open();
    if (library)
        return adopt(library, "the emulator");
    return ptxloom_fail(
        PTXLOOM_ERROR_NO_DRIVER,
        "cannot find the emulator; set PTXLOOM_DRIVER to the path of " EMULATOR_LIBRARY
        ", or put its folder on " LIBRARY_PATH);
}

/* That there is no GPU is no failure here, so it leaves the thread's last one as it was. */
static ptxloom_status open_either(void) {
    char earlier[MESSAGE_BYTES];
    snprintf(earlier, sizeof earlier, "%s", ptxloom_last_error());
    if (open_named(CUDA_LIBRARY) != PTXLOOM_OK)
        TRY(open_emulator());
    return ptxloom_fail(PTXLOOM_OK, "%s", earlier);
}

static ptxloom_status open_chosen(void) {
    const char *choice = ptxloom_environment("PTXLOOM_DRIVER");
    choice = choice && *choice ? choice : "cuda";
    if (strcmp(choice, "emulator") == 0)
        return open_emulator();
    if (strcmp(choice, "auto") == 0)
        return open_either();
    bool is_cuda = strcmp(choice, "cuda") == 0;
    ptxloom_status status = open_named(is_cuda ? CUDA_LIBRARY : choice);
    if (status && is_cuda)
        ptxloom_error_append(". A GPU needs NVIDIA's driver, r525 or later; without one, set "
                             "PTXLOOM_DRIVER=emulator to run on the CPU");
    else if (status)
        ptxloom_error_append(". PTXLOOM_DRIVER takes cuda, emulator, auto or a driver's path");
    return status;
}

ptxloom_status ptxloom_driver_open(const Driver **opened) {
    *opened = &driver;
    if (ptxloom_load_number(&is_open))
        return PTXLOOM_OK;
    ptxloom_lock(&opening);
    ptxloom_status status = ptxloom_load_number(&is_open) ? PTXLOOM_OK : open_chosen();
    ptxloom_store_number(&is_open, status == PTXLOOM_OK);
    ptxloom_unlock(&opening);
    return status;
}

ptxloom_function ptxloom_driver_function(const char *name) {
    const Driver *opened;
    if (!name || ptxloom_driver_open(&opened) != PTXLOOM_OK)
        return NULL;
    return ptxloom_library_function(opened->library, name);
}

ptxloom_status ptxloom_driver_fail(CUresult result, const char *doing, ...) {
    char action[256];
    va_list arguments;
    va_start(arguments, doing);
    vsnprintf(action, sizeof action, doing, arguments);
    va_end(arguments);

    const char *report = driver.last_report ? driver.last_report() : "";
    const char *name = NULL, *meaning = NULL;
    ptxloom_fail(PTXLOOM_ERROR_DRIVER, "%s%s", *report ? ": " : "", report);
    driver.error_name(result, &name);
    driver.error_string(result, &meaning);
    ptxloom_error_prepend("%s failed: %s (%s, %d)", action, meaning ? meaning : "an unknown error",
                          name ? name : "no name", result);
    if (result == RESULT_CAPTURE_UNSUPPORTED)
        ptxloom_error_append(". Call ptxloom_preload before capturing, and only enqueue meanwhile");
    if (result != RESULT_OUT_OF_MEMORY)
        return PTXLOOM_ERROR_DRIVER;
    ptxloom_error_append(". Free some of the device's memory, or work on less at a time");
    return PTXLOOM_ERROR_OUT_OF_MEMORY;
}
