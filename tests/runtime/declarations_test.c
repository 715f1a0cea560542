/* Holds the runtime's own declarations of the Driver API to the toolkit's. Most of it is checked
 * by compiling. */
#include <cuda.h>

/* Since CUDA 12.8 this name stands for a newer symbol with the same parameters. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

#include "runtime/driver.h"
#include "tests/unit.h"

#include <dlfcn.h>

#define X(member, symbol, parameters)                                                         \
    _Static_assert(                                                                           \
        __builtin_types_compatible_p(__typeof__(&symbol), __typeof__(((Driver *)0)->member)), \
        #symbol);
DRIVER_FUNCTIONS(X)
LATER_DRIVER_FUNCTIONS(X)
#undef X

#define X(name, theirs, value) _Static_assert((int)(name) == (int)(theirs), #theirs);
DRIVER_CONSTANTS(X)
#undef X

#define SAME_PLACE(ours, theirs) \
    _Static_assert(offsetof(PoolProperties, ours) == offsetof(CUmemPoolProps, theirs), #theirs)
SAME_PLACE(allocation_type, allocType);
SAME_PLACE(handle_types, handleTypes);
SAME_PLACE(location_type, location.type);
SAME_PLACE(location_id, location.id);
_Static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps), "CUmemPoolProps");

_Static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value) &&
                   sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute),
               "CUlaunchAttribute");
_Static_assert(offsetof(LaunchConfiguration, block) == offsetof(CUlaunchConfig, blockDimX) &&
                   offsetof(LaunchConfiguration, shared_bytes) ==
                       offsetof(CUlaunchConfig, sharedMemBytes) &&
                   offsetof(LaunchConfiguration, stream) == offsetof(CUlaunchConfig, hStream) &&
                   offsetof(LaunchConfiguration, attributes) == offsetof(CUlaunchConfig, attrs) &&
                   offsetof(LaunchConfiguration, attribute_count) ==
                       offsetof(CUlaunchConfig, numAttrs) &&
                   sizeof(LaunchConfiguration) == sizeof(CUlaunchConfig),
               "CUlaunchConfig");
_Static_assert(sizeof(EncodedMap) == sizeof(CUtensorMap) &&
                   _Alignof(EncodedMap) >= _Alignof(CUtensorMap),
               "CUtensorMap");

TEST(plain_types_stand_for_theirs) {
    assert_int_equal(sizeof(CUresult), sizeof(int));
    assert_int_equal(sizeof(CUjit_option), sizeof(int));
    assert_int_equal(sizeof(CUdeviceptr), sizeof(unsigned long long));
    assert_int_equal((uintptr_t)CU_STREAM_LEGACY, STREAM_LEGACY);
    assert_int_equal((uintptr_t)CU_STREAM_PER_THREAD, STREAM_PER_THREAD);
}

#define SPELT(name) #name

/* A name that cuda.h turns into another would bind to an older ABI. */
TEST(symbols_are_the_versioned_ones) {
    void *stub = dlopen(STUB_LIBRARY, RTLD_NOW);
    assert_non_null(stub);
#define X(member, symbol, parameters)                \
    assert_string_equal(#symbol, SPELT_OUT(symbol)); \
    assert_non_null(dlsym(stub, #symbol));
#define SPELT_OUT(name) SPELT(name)
    DRIVER_FUNCTIONS(X)
    LATER_DRIVER_FUNCTIONS(X)
#undef X
    dlclose(stub);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plain_types_stand_for_theirs),
                                       cmocka_unit_test(symbols_are_the_versioned_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
