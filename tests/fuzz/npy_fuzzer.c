/* libFuzzer's way into the .npy reader. What is read must also survive being written again. */
#include "generator/testing/harness/npy.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Arena arena = {0};
    Array array, again;
    if (!npy_read(&arena, bytes, length, &array) && array.type != TYPE_COUNT) {
        Text file = {.arena = &arena};
        npy_write(&file, &array);
        if (npy_read(&arena, (const uint8_t *)file.data, file.length, &again) ||
            again.type != array.type || again.count != array.count ||
            memcmp(again.data, array.data, (size_t)(array.count * type_bytes(array.type))) != 0)
            abort();
    }
    arena_release(&arena);
    return 0;
}
