/* On the idle driver, says what kind of code a first launch loads on several devices. */
#include "tests/runtime/idle_driver.h"

#include <app/add.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    IdleDriver *idle = dlsym(dlopen(getenv("PTXLOOM_DRIVER"), RTLD_NOW), "idle_driver");
    const int capabilities[] = {80, 86, 90, 103, 110, 121, 80};
    for (int i = 0; i < 7; i++) {
        idle->capability = capabilities[i];
        idle->context_id++;
        idle->cubin_result = i == 6 ? 209 : 0;
        idle->cubins_loaded = idle->ptx_loaded = 0;
        if (app_add(NULL, (float *)256, (float *)512, 32) != PTXLOOM_OK)
            return 1;
        printf("%d:%s%s ", idle->capability, idle->cubins_loaded ? "cubin" : "",
               idle->ptx_loaded ? "ptx" : "");
    }
    return 0;
}
