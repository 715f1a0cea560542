/* cuInit, and what the devices say of themselves. */
#include "verifier/emulator/driver/driver.h"

#include "base/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *variable(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static uint64_t number_variable(const char *name, uint64_t otherwise, uint64_t least,
                                uint64_t most) {
    static const char suffixes[] = "KMG";
    const char *text = variable(name);
    if (!text)
        return otherwise;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, *end) : NULL;
    int shift = suffix ? 10 * (int)(suffix - suffixes + 1) : 0;
    if (errno || end == text || end[suffix != NULL] || value > most >> shift || value < least)
        refuse(CUDA_ERROR_INVALID_VALUE, "%s is '%s', but must be a number from %llu to %llu", name,
               text, (unsigned long long)least, (unsigned long long)most);
    return value << shift;
}

static unsigned waivers_variable(void) {
    static const struct {
        const char *name;
        unsigned waiver;
    } rules[] = {{"tcgen05-fences", WAIVE_TCGEN05_FENCES},
                 {"tcgen05-pipeline", WAIVE_TCGEN05_PIPELINE},
                 {"last-waits", WAIVE_LAST_WAITS}};
    unsigned waivers = 0;
    for (const char *at = variable("PTXLOOM_EMULATOR_WAIVE"); at; at = strchr(at, ',')) {
        at += *at == ',';
        size_t length = strcspn(at, ",");
        unsigned found = 0;
        for (int i = 0; i < COUNT_OF(rules); i++)
            if (strlen(rules[i].name) == length && !strncmp(at, rules[i].name, length))
                found = rules[i].waiver;
        if (!found)
            refuse(CUDA_ERROR_INVALID_VALUE,
                   "PTXLOOM_EMULATOR_WAIVE names '%.*s', but takes tcgen05-fences, "
                   "tcgen05-pipeline and last-waits",
                   (int)length, at);
        waivers |= found;
    }
    return waivers;
}

void api_cuInit(unsigned flags) {
    if (flags)
        refuse(CUDA_ERROR_INVALID_VALUE, "cuInit's flags must be 0");
    if (driver.is_ready)
        return;
    const char *arch = variable("PTXLOOM_EMULATOR_ARCH");
    const Model *model = model_named(arch ? arch : "sm_90");
    if (!model)
        refuse(CUDA_ERROR_INVALID_VALUE,
               "PTXLOOM_EMULATOR_ARCH is '%s', but must be sm_75, sm_80, sm_86, sm_89, sm_90, "
               "sm_100, sm_103, sm_120 or sm_121",
               arch);
    static Model chosen;
    chosen = *model;
    chosen.multiprocessors =
        (int)number_variable("PTXLOOM_EMULATOR_MULTIPROCESSORS", (uint64_t)model->multiprocessors,
                             1, MOST_MULTIPROCESSORS);
    driver.model = &chosen;
    long cores = system_processors();
    driver.device_count = (int)number_variable("PTXLOOM_EMULATOR_DEVICES", 1, 0, MAX_DEVICES);
    driver.sanitize = number_variable("PTXLOOM_EMULATOR_SANITIZE", 0, 0, 1);
    driver.waivers = waivers_variable();
    driver.host_threads =
        (int)number_variable("PTXLOOM_EMULATOR_THREADS", cores > 0 ? (uint64_t)cores : 1, 1, 256);
    driver.memory_bytes = number_variable(
        "PTXLOOM_EMULATOR_MEMORY", (uint64_t)driver.model->memory_gib << 30, 0, (uint64_t)1 << 44);
    if (!driver.device_count)
        refuse(CUDA_ERROR_NO_DEVICE, "PTXLOOM_EMULATOR_DEVICES is 0");
    driver.is_ready = true;
}

void api_cuDriverGetVersion(int *version) {
    NEED(version);
    *version = DRIVER_VERSION;
}

Device *need_device(CUdevice device) {
    if (device < 0 || device >= driver.device_count)
        refuse(CUDA_ERROR_INVALID_DEVICE,
               "there is no device %d; PTXLOOM_EMULATOR_DEVICES gives %d", device,
               driver.device_count);
    return &driver.devices[device];
}

void api_cuDeviceGet(CUdevice *device, int ordinal) {
    NEED(device);
    need_device(ordinal);
    *device = ordinal;
}

void api_cuDeviceGetCount(int *count) {
    NEED(count);
    *count = driver.device_count;
}

void api_cuDeviceGetName(char *name, int bytes, CUdevice device) {
    NEED(name);
    need_device(device);
    if (bytes <= 0)
        refuse(CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    snprintf(name, (size_t)bytes, "ptxloom emulator (%s)", driver.model->name);
}

void api_cuDeviceGetUuid_v2(char *uuid, CUdevice device) {
    NEED(uuid);
    need_device(device);
    memcpy(uuid, "ptxloom device ", 16);
    uuid[15] = (char)device;
}

void api_cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    NEED(bytes);
    need_device(device);
    *bytes = driver.memory_bytes;
}

void api_cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    NEED(can);
    *can = need_device(device) != need_device(peer);
}

/* By CUdevice_attribute. Those that are left out are features that the emulator lacks. */
void api_cuDeviceGetAttribute(int *value, int which, CUdevice device) {
    NEED(value);
    need_device(device);
    const Model *model = driver.model;
    const int attributes[150] = {
        [1] = MAX_BLOCK_THREADS,
        [2] = 1024,
        [3] = 1024,
        [4] = 64, /* a block's extents */
        [5] = INT32_MAX,
        [6] = 65535,
        [7] = 65535, /* a grid's */
        [8] = DEFAULT_SHARED_BYTES,
        [9] = 65536, /* constant memory */
        [10] = WARP_SIZE,
        [11] = INT32_MAX, /* the largest pitch */
        [12] = 65536,     /* registers in a block */
        [13] = model->clock_mhz * 1000,
        [16] = model->multiprocessors,
        [19] = 1,          /* it can map host memory */
        [33] = device + 1, /* its PCI bus */
        [36] = model->memory_mhz * 1000,
        [37] = model->bus_bits,
        [38] = model->l2_mib << 20,
        [39] = model->threads_per_multiprocessor,
        [41] = 1, /* unified addresses */
        [75] = model->capability / 10,
        [76] = model->capability % 10,
        [81] = model->shared_kib * 1024 + reserved_shared_bytes(model), /* in a multiprocessor */
        [82] = 65536,                                                   /* registers in one */
        [83] = 1,                                                       /* managed memory */
        [97] = model->shared_kib * 1024,                                /* for a block that asks */
        [106] = model->blocks_per_multiprocessor,
        [111] = reserved_shared_bytes(model),
        [115] = 1,                       /* memory pools */
        [120] = model->capability >= 90, /* clusters */
        [127] = model->capability >= 90, /* tensor maps */
    };
    if (which < 1 || which >= COUNT_OF(attributes))
        refuse(CUDA_ERROR_INVALID_VALUE, "there is no device attribute %d", which);
    *value = attributes[which];
}
