/* The .npy reader on headers that other writers produce, and on damaged files. tests/numpy has the
 * files that NumPy itself writes. */
#include "generator/testing/harness/npy.h"
#include "tests/unit.h"

static Arena arena;

static Text file_of(const char *header, const char *data, size_t data_bytes) {
    Text file = {.arena = &arena};
    text_append_bytes(&file, "\x93NUMPY\x01\x00", 8);
    text_append_bytes(&file, (const char[]){(char)strlen(header), 0}, 2);
    text_append(&file, header);
    text_append_bytes(&file, data, data_bytes);
    return file;
}

/* From a copy of just that length, so that a sanitizer sees any read past it. */
static const char *read_start(const Text *file, size_t length, Array *array) {
    return npy_read(&arena, arena_copy(&arena, file->data, length), length, array);
}

TEST(any_spelling_of_the_header_is_read) {
    Text file = file_of("{\"shape\":(2L,3L) , \"fortran_order\":True,\"descr\":\">u2\"}",
                        "\0\1\0\4\0\2\0\5\0\3\1\6", 12);
    Array array;
    assert_null(read_start(&file, file.length, &array));
    assert_int_equal(array.type, TYPE_U16);
    assert_string_equal(extents_text(&arena, &array.shape), "[2, 3]");
    assert_memory_equal(array.data, "\1\0\2\0\3\0\4\0\5\0\6\1", 12);

    Text again = {.arena = &arena};
    Array copy;
    npy_write(&again, &array);
    assert_null(read_start(&again, again.length, &copy));
    assert_memory_equal(copy.data, array.data, 12);
    for (size_t length = 1; length < again.length; length++)
        assert_non_null(strstr(read_start(&again, length, &copy), "is cut short"));
}

TEST(a_bad_header_is_refused) {
    static const char *const rows[][2] = {
        {"{'descr': '<f4', 'shape': (1,)}", "damaged"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "damaged"},
        {"{'descr': '<f4", "damaged"},
        {"{'descr': [('a', '<f4'), ", "damaged"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}", "damaged"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "no file"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}", "cut short"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Text file = file_of(rows[i][0], "data", 4);
        Array array;
        const char *error = read_start(&file, file.length, &array);
        if (!error || !strstr(error, rows[i][1]))
            fail_msg("%s: %s", rows[i][0], error ? error : "was read");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_spelling_of_the_header_is_read),
                                       cmocka_unit_test(a_bad_header_is_refused)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failed;
}
