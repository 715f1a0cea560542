/* Modules. Loading one reads its PTX, places its variables and decodes every kernel, so all that is
 * wrong with it shows then. */
#include "verifier/emulator/driver/driver.h"

#include "verifier/emulator/isa/decode.h"
#include "verifier/emulator/machine/access.h"

#include <stdio.h>
#include <stdlib.h>

enum { CONSTANT_BANK_BYTES = 64 * 1024 };
enum { JIT_INFO_LOG = 3, JIT_INFO_LOG_BYTES, JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES };

typedef struct Module {
    Object object;
    Arena arena;
    Image image;
    VEC(Allocation *) allocations;
    const Program **programs; /* by function index */
    Report report;            /* why it is not loading */
} Module;

static void release_module(Object *object) {
    Module *module = (Module *)object;
    Function *function;
    for (size_t at = 0; (function = next_object(KIND_FUNCTION, &at));) {
        if (function->module == module) {
            destroy_object(&function->object);
            at = 0;
        }
    }
    FOR_EACH (Allocation *, allocation, module->allocations)
        free_allocation(*allocation);
    arena_release(&module->arena);
}

PRINTF_LIKE(3, 4) static bool fail(Module *module, CUresult code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(module->report.words, sizeof module->report.words, format, arguments);
    va_end(arguments);
    module->report.code = code;
    return false;
}

static int first_version_for(int target, char suffix) {
    static const struct {
        int target, version;
    } firsts[] = {{121, 88}, {120, 87}, {103, 88}, {100, 86},
                  {89, 78},  {86, 71},  {80, 70},  {75, 63}};
    if (suffix == 'f')
        return 88;
    for (int i = 0; i < COUNT_OF(firsts); i++)
        if (target >= firsts[i].target)
            return target == 90 && suffix ? 80 : firsts[i].version;
    return 0;
}

static bool check_header(Module *module) {
    Image *image = &module->image;
    const PtxModule *ptx = image->ptx;
    if (ptx->version > NEWEST_PTX_VERSION)
        return fail(module, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                    ".version %d.%d is newer than this driver's, which is %d.%d", ptx->version / 10,
                    ptx->version % 10, NEWEST_PTX_VERSION / 10, NEWEST_PTX_VERSION % 10);
    char *suffix = NULL;
    long target =
        ptx->target && !strncmp(ptx->target, "sm_", 3) ? strtol(ptx->target + 3, &suffix, 10) : 0;
    if (target < 10 || target > 999 || !strchr("af", *suffix) || (*suffix && suffix[1]))
        return fail(module, CUDA_ERROR_INVALID_PTX,
                    "the module has no .target that the driver knows");
    image->target = (int)target;
    image->suffix = *suffix;
    int capability = image->model->capability;
    if (target > capability || (*suffix && target < (*suffix == 'a' ? 90 : 100)) ||
        (*suffix == 'a' && target != capability) ||
        (*suffix == 'f' && target / 10 != capability / 10))
        return fail(module, CUDA_ERROR_INVALID_PTX, "code for .target %s cannot run on %s",
                    ptx->target, image->model->name);
    if (ptx->version < first_version_for(image->target, image->suffix))
        return fail(module, CUDA_ERROR_INVALID_PTX, ".version %d.%d is too old for .target %s",
                    ptx->version / 10, ptx->version % 10, ptx->target);
    if (ptx->address_size != 64)
        return fail(module, CUDA_ERROR_INVALID_PTX, "the module must say .address_size 64");
    return true;
}

/* ---- Variables */

static bool allocate_variable(Module *module, size_t bytes, uint64_t *address) {
    const Context *context = module->object.context;
    Allocation *allocation = try_allocation(context->device, context->object.id, 0, bytes);
    if (!allocation)
        return fail(module, CUDA_ERROR_OUT_OF_MEMORY,
                    "there is no room for the module's variables");
    allocation->is_variable = true;
    allocation_mark_written(allocation, 0, bytes);
    VEC_PUSH(&module->arena, &module->allocations, allocation);
    *address = allocation->address;
    return true;
}

static bool place_variables(Module *module, PtxVariable **variables, int count,
                            uint64_t *constants) {
    for (int i = 0; i < count; i++) {
        const PtxVariable *variable = variables[i];
        uint64_t *address = &module->image.addresses[variable->id];
        uint64_t alignment = (uint64_t)variable->alignment;
        if (variable->space == PTX_CONST) {
            *address = (*constants + alignment - 1) / alignment * alignment;
            *constants = *address + (uint64_t)variable->bytes;
        } else if (variable->space == PTX_GLOBAL &&
                   !allocate_variable(module, variable->bytes ? (size_t)variable->bytes : 1,
                                      address)) {
            return false;
        }
    }
    return *constants <= CONSTANT_BANK_BYTES ||
           fail(module, CUDA_ERROR_INVALID_PTX, "the module has more than 64 KiB of constants");
}

static uint64_t global_address(const Image *image, const PtxVariable *variable) {
    return image->addresses[variable->id] +
           (variable->space == PTX_CONST ? image->constant_bank : 0);
}

static bool initial_bits(const Image *image, const PtxOperand *value, PtxType type,
                         uint64_t *bits) {
    if (value->kind == PTX_FUNCTION)
        *bits = function_address(value->function);
    else if (value->kind == PTX_VARIABLE)
        *bits = (uint64_t)value->integer + (value->generic ? global_address(image, value->variable)
                                                           : image->addresses[value->variable->id]);
    else
        return literal_bits(value, type, bits);
    return true;
}

static bool initialise_variables(Module *module, PtxVariable **variables, int count) {
    for (int i = 0; i < count; i++) {
        const PtxVariable *variable = variables[i];
        size_t bytes = (size_t)ptx_type_bits(variable->type) / 8;
        uint64_t address = global_address(&module->image, variable), bits;
        const Allocation *allocation = heap_find(&driver.heap, address);
        FOR_EACH (PtxOperand, value, variable->initialiser) {
            if (!allocation || bytes > sizeof bits ||
                !initial_bits(&module->image, value, variable->type, &bits))
                return fail(module, CUDA_ERROR_INVALID_PTX,
                            "PTX line %d: '%s' cannot have this initialiser", variable->line,
                            variable->name);
            memcpy(allocation->data + (address - allocation->address), &bits, bytes);
            address += bytes;
        }
    }
    return true;
}

static bool load_variables(Module *module) {
    const PtxModule *ptx = module->image.ptx;
    VEC(PtxVariable *) all = {0};
    FOR_EACH (PtxVariable *, variable, ptx->variables)
        VEC_PUSH(&module->arena, &all, *variable);
    FOR_EACH (PtxFunction *, function, ptx->functions)
        FOR_EACH (PtxVariable *, variable, (*function)->variables)
            VEC_PUSH(&module->arena, &all, *variable);
    uint64_t constants = 0;
    module->image.addresses = NEW_ARRAY(&module->arena, uint64_t, ptx->variable_count);
    return place_variables(module, all.items, all.count, &constants) &&
           (!constants || allocate_variable(module, constants, &module->image.constant_bank)) &&
           initialise_variables(module, all.items, all.count);
}

/* ---- Loading */

static bool load(Module *module, const char *text) {
    if (!strncmp(text, "\177ELF", 4) || !strncmp(text, "\x50\xed\x55\xba", 4))
        return fail(module, CUDA_ERROR_NO_BINARY_FOR_GPU,
                    "the emulator runs PTX, not machine code");
    PtxError error;
    const PtxModule *ptx = ptx_read(&module->arena, text, PTX_STRICT, &error);
    if (!ptx)
        return fail(module,
                    strstr(text, ".version") ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE,
                    "PTX line %d, column %d: %s", error.line, error.column, error.message);
    module->image = (Image){.ptx = ptx, .model = driver.model};
    if (!check_header(module) || !load_variables(module))
        return false;
    module->programs = NEW_ARRAY(&module->arena, const Program *, ptx->functions.count);
    for (int i = 0; i < ptx->functions.count; i++) {
        const PtxFunction *entry = ptx->functions.items[i];
        if (!entry->is_entry || !entry->has_body)
            continue;
        module->programs[i] = decode_kernel(&module->arena, &module->image, entry, &module->report);
        if (!module->programs[i])
            return false;
    }
    return true;
}

/* A log is two options: its buffer, and its size, which becomes the count of bytes written. */
static void write_log(unsigned count, const int *options, void **values, int log,
                      const char *words) {
    char *buffer = NULL;
    for (unsigned i = 0; i < count; i++)
        buffer = options[i] == log ? values[i] : buffer;
    for (unsigned i = 0; i < count; i++) {
        unsigned room = (unsigned)(uintptr_t)values[i];
        if (options[i] != log + 1 || !buffer || !room)
            continue;
        snprintf(buffer, room, "%s", words);
        uintptr_t written = strlen(buffer);
        memcpy((void *)&values[i], &written, sizeof written);
    }
}

static Module *begin_loading(const CUmodule *result) {
    Context *context = current_context();
    NEED(result);
    need_capture_safety("load a module");
    return new_object(KIND_MODULE, sizeof(Module), context, release_module);
}

static Module *finish_loading(Module *module) {
    Report report = module->report;
    if (!report.code)
        return module;
    destroy_object(&module->object);
    refuse(report.code, "%s", report.words);
}

void api_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, const int *options,
                            void **values) {
    NEED(image);
    if (count && (!options || !values))
        refuse(CUDA_ERROR_INVALID_VALUE, "the options are null");
    Module *loading = begin_loading(module);
    load(loading, image);
    write_log(count, options, values, JIT_INFO_LOG, "");
    write_log(count, options, values, JIT_ERROR_LOG, loading->report.words);
    *module = finish_loading(loading);
}

void api_cuModuleLoadData(CUmodule *module, const void *image) {
    api_cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

void api_cuModuleLoad(CUmodule *module, const char *path) {
    NEED(path);
    Module *loading = begin_loading(module);
    FILE *file = fopen(path, "rb");
    if (file) {
        Text text = {.arena = &loading->arena};
        char chunk[4096];
        while (!feof(file) && !ferror(file))
            text_append_bytes(&text, chunk, fread(chunk, 1, sizeof chunk, file));
        fclose(file);
        load(loading, text_string(&text));
    } else {
        fail(loading, CUDA_ERROR_FILE_NOT_FOUND, "%s cannot be opened", path);
    }
    *module = finish_loading(loading);
}

void api_cuModuleUnload(CUmodule module) {
    destroy_object(need_object(module, KIND_MODULE));
}

void api_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    need_object(module, KIND_MODULE);
    NEED(function);
    NEED(name);
    const PtxFunction *entry = ptx_find_function(module->image.ptx, name);
    const Program *program = entry ? module->programs[entry->index] : NULL;
    if (!program)
        refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel '%s'", name);
    Function *found;
    for (size_t at = 0; (found = next_object(KIND_FUNCTION, &at)) && found->program != program;) {
    }
    if (!found) {
        found = new_object(KIND_FUNCTION, sizeof(Function), module->object.context, NULL);
        found->module = module;
        found->program = program;
        found->target = module->image.target;
        found->most_dynamic_shared = DEFAULT_SHARED_BYTES - program->static_shared_bytes;
        for (int axis = 0; axis < 3; axis++)
            found->cluster[axis] = (uint32_t)entry->required_cluster[axis];
    }
    *function = found;
}

void api_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    need_object(module, KIND_MODULE);
    NEED(name);
    FOR_EACH (PtxVariable *, each, module->image.ptx->variables) {
        const PtxVariable *variable = *each;
        if (strcmp(variable->name, name) != 0 || variable->space == PTX_SHARED)
            continue;
        if (address)
            *address = global_address(&module->image, variable);
        if (bytes)
            *bytes = (size_t)variable->bytes;
        return;
    }
    refuse(CUDA_ERROR_NOT_FOUND, "the module has no variable '%s'", name);
}
