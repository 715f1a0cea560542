/* Compiles a kernel while the program runs, for a width that is known only then. */
#include "../check.h"

#include <ptxloom/compiler.h>

static const char spec[] = "kernel: row_sums\n"
                           "define: {WIDTH: 1}\n"
                           "params:\n"
                           "  x: in f32[ROWS, WIDTH]\n"
                           "  y: out f32[ROWS]\n"
                           "  ROWS: dim\n"
                           "grid: {row: ROWS}\n"
                           "body:\n"
                           "  - y[row] = sum[i in WIDTH by 32](x[row, i])\n";

int main(void) {
    float x[2][3] = {{1, 2, 3}, {4, 5, 6}}, y[2] = {0};
    float *device_x = on_device(x, sizeof x), *device_y = on_device(y, sizeof y);
    ptxloom_device_info device;
    check(ptxloom_describe_device(0, &device));

    ptxloom_compiler *compiler;
    check(ptxloom_compiler_create(NULL, &compiler));
    const char *target = ptxloom_target_for(device.capability);
    ptxloom_define width = {"WIDTH", "3"};
    ptxloom_request request = {
        .text = spec, .defines = &width, .define_count = 1, .targets = &target, .target_count = 1};
    const ptxloom_compilation *row_sums;
    check(ptxloom_compile(compiler, &request, &row_sums));

    ptxloom_argument arguments[] = {{.pointer = device_x}, {.pointer = device_y}, {.i64 = 2}};
    check(ptxloom_launch(row_sums->kernel, NULL, arguments, 3));
    check(ptxloom_download(NULL, y, device_y, sizeof y));
    printf("y = %g %g, compiled for %s\n", y[0], y[1], target);

    ptxloom_compiler_destroy(compiler);
    check(ptxloom_free(device_x));
    check(ptxloom_free(device_y));
    return y[0] == 6 && y[1] == 15 ? EXIT_SUCCESS : EXIT_FAILURE;
}
