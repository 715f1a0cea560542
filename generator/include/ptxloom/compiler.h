/* The ptxloom compiler as a library: from a spec to a kernel for ptxloom_launch, while a program
 * runs. It is C99 and C++, and needs no GPU or driver.
 *
 *     ptxloom_compiler *compiler;
 *     ptxloom_compiler_create(NULL, &compiler);
 *     ptxloom_request request = {.path = "matmul.yaml", .variant = "f16"};
 *     const ptxloom_compilation *matmul;
 *     if (ptxloom_compile(compiler, &request, &matmul) == PTXLOOM_OK)
 *         ptxloom_launch(matmul->kernel, stream, arguments, count);
 *
 * Every function is thread-safe, and none prints, exits or aborts. ptxloom_last_error() describes
 * a failure. Zero is the default of every member of the options and of a request. */
#ifndef PTXLOOM_COMPILER_H
#define PTXLOOM_COMPILER_H

#include <ptxloom/ptxloom.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Some options, and a cache of what has been compiled under them. */
typedef struct ptxloom_compiler ptxloom_compiler;

typedef struct ptxloom_compiler_options {
    /* Searched after the spec's own folder, and before the shipped specs, which are built in. */
    const char *const *include_folders;
    size_t include_folder_count;
    /* For specs that are not trusted: they may include only the shipped specs. */
    bool no_file_includes;
    bool warnings_are_errors;
    size_t memory_limit; /* bytes that one compilation may use; 1 GiB by default */
    size_t cache_limit;  /* bytes of released kernels to keep; 64 MiB by default, and 1 for none */
} ptxloom_compiler_options;

/* `options` may be NULL, and is copied. */
PTXLOOM_API ptxloom_status ptxloom_compiler_create(const ptxloom_compiler_options *options,
                                                   ptxloom_compiler **compiler);

/* Unloads and frees every compilation that the compiler made, released or not. Nothing may be using
 * it or them, on the host or a device. NULL is ignored. */
PTXLOOM_API void ptxloom_compiler_destroy(ptxloom_compiler *compiler);

/* Replaces a define, or a tile size in every schedule, as `--set` does. */
typedef struct ptxloom_define {
    const char *name, *value;
} ptxloom_define;

typedef struct ptxloom_request {
    /* The file to read. With `text` it is not read, may be NULL, and only names the spec in
     * diagnostics and gives the folder of its includes. */
    const char *path;
    const char *text;
    const char *variant; /* may be NULL if the spec has but one */
    const ptxloom_define *defines;
    size_t define_count;
    const char *const *targets; /* such as "sm_90a"; with none, those of `ptxloom build` */
    size_t target_count;
    bool debug;            /* keeps the spec's `assert` and `print` */
    bool dependent_launch; /* as `--dependent-launch` */
} ptxloom_request;

typedef struct ptxloom_diagnostic {
    bool is_error;    /* and otherwise a warning */
    const char *path; /* NULL, with a line of 0, for one about the request as a whole */
    int line, column; /* from 1 */
    const char *message;
    const char *hint; /* or NULL */
} ptxloom_diagnostic;

typedef struct ptxloom_compilation {
    const ptxloom_kernel *kernel; /* NULL after a failure */
    const ptxloom_diagnostic *diagnostics;
    size_t diagnostic_count;
    const char *log; /* the diagnostics as the ptxloom program would print them, or "" */
} ptxloom_compilation;

/* Gives a compilation with PTXLOOM_OK, and one without a kernel with PTXLOOM_ERROR_SPEC. With any
 * other status, such as PTXLOOM_ERROR_OUT_OF_MEMORY at the memory limit, it gives NULL.
 *
 * The same request gives the same compilation for as long as it is held or cached, and the files
 * that it read are unchanged. */
PTXLOOM_API ptxloom_status ptxloom_compile(ptxloom_compiler *compiler,
                                           const ptxloom_request *request,
                                           const ptxloom_compilation **compilation);

/* Undoes one ptxloom_compile. After the last, the kernel may be unloaded at any time, so no launch
 * or graph may still need it. NULL is ignored. */
PTXLOOM_API void ptxloom_release(const ptxloom_compilation *compilation);

/* The best target for ptxloom_device_info's `capability`, or NULL if the device is too old. */
PTXLOOM_API const char *ptxloom_target_for(int capability);

#ifdef __cplusplus
}
#endif

#endif
