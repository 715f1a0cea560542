/* What the tests of <ptxloom/compiler.h> share. */
#ifndef PTXLOOM_TESTS_COMPILER_LIBRARY_SUPPORT_H
#define PTXLOOM_TESTS_COMPILER_LIBRARY_SUPPORT_H

#include "tests/runtime/support.h"

#include <ptxloom/compiler.h>
#include <stdio.h>
#include <unistd.h>

#define SCALE_BODY \
    "params:\n  x: inout f32[N]\n  N: dim\ngrid: {i: N by 32}\nbody:\n  - x[i] = x[i] * FACTOR\n"
#define SCALE "kernel: scale\ndefine: {FACTOR: 0.5}\n" SCALE_BODY
#define INCLUDING_SCALE "kernel: scale\ninclude: [factor.yaml]\n" SCALE_BODY

static inline ptxloom_compiler *new_compiler(ptxloom_compiler_options options) {
    ptxloom_compiler *compiler;
    OK(ptxloom_compiler_create(&options, &compiler));
    return compiler;
}

static inline const ptxloom_compilation *compiled(ptxloom_compiler *compiler,
                                                  ptxloom_request request) {
    const ptxloom_compilation *compilation;
    OK(ptxloom_compile(compiler, &request, &compilation));
    return compilation;
}

/* What the kernel makes of 1, or -1 after a failure. */
static inline float factor_of(const ptxloom_compilation *compilation) {
    float x = 1;
    void *device;
    bool failed =
        ptxloom_malloc(&device, sizeof x) || ptxloom_upload(NULL, device, &x, sizeof x) ||
        ptxloom_launch(compilation->kernel, NULL, (ptxloom_argument[]){{device}, {.i64 = 1}}, 2) ||
        ptxloom_download(NULL, &x, device, sizeof x) || ptxloom_free(device);
    return failed ? -1 : x;
}

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Each test removes the files that it writes there. */
static inline int enter_new_folder(void **state) {
    static char folder[] = "folder-XXXXXX";
    *state = folder;
    return setenv("PTXLOOM_DRIVER", "auto", 0) || !mkdtemp(folder) || chdir(folder);
}

static inline int remove_folder(void **state) {
    return chdir("..") || rmdir(*state);
}

#endif
