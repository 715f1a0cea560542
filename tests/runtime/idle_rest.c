/* Every function that idle_driver.c leaves out succeeds, and does nothing. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include "runtime/driver.h"

#define X(member, symbol, parameters)                               \
    __attribute__((weak, visibility("default"))) int symbol(void) { \
        return 0;                                                   \
    }
DRIVER_FUNCTIONS(X)

/* What bench/timed_peers.py calls besides. */
X(, cuModuleLoadData, )
X(, cuMemcpyHtoD_v2, )
X(, cuMemcpyDtoD_v2, )
