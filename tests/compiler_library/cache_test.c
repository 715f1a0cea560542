/* The cache, threads and memory. Given a count, it makes that many compilations and looks for a
 * leak instead. */
#include "tests/compiler_library/support.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>

enum { THREADS = 8, FACTORS = 6 };

static const ptxloom_compilation *scale_by(ptxloom_compiler *compiler, int factor) {
    char value[16];
    snprintf(value, sizeof value, "%d", factor);
    const ptxloom_compilation *scale = NULL;
    ptxloom_request request = {.text = SCALE, .defines = &(ptxloom_define){"FACTOR", value}, 1};
    ptxloom_compile(compiler, &request, &scale);
    return scale;
}

TEST(the_same_request_gives_the_same_kernel_and_any_other_does_not) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){0});
    const ptxloom_request requests[] = {
        {.text = SCALE},
        {.text = SCALE "# a remark\n"},
        {"other.yaml", .text = SCALE},
        {.text = SCALE, .defines = &(ptxloom_define){"FACTOR", "1"}, 1},
        {.text = SCALE, .defines = &(ptxloom_define){"FACTOR", "12"}, 1},
        {.text = SCALE, .targets = (const char *[]){"sm_80"}, 1},
        {.text = SCALE, .targets = (const char *[]){"sm_89"}, 1},
        {.text = SCALE "variants: {a: {FACTOR: 1}, b: {FACTOR: 2}}", .variant = "a"},
        {.text = SCALE "variants: {a: {FACTOR: 1}, b: {FACTOR: 2}}", .variant = "b"},
    };
    const ptxloom_compilation *first[COUNT_OF(requests)];
    for (int i = 0; i < COUNT_OF(requests); i++) {
        first[i] = compiled(compiler, requests[i]);
        for (int j = 0; j < i; j++)
            assert_ptr_not_equal(first[i], first[j]);
        ptxloom_release(first[i]);
    }
    for (int i = 0; i < COUNT_OF(requests); i++)
        assert_ptr_equal(compiled(compiler, requests[i]), first[i]);
    ptxloom_compiler_destroy(compiler);
}

TEST(a_file_that_changes_or_appears_is_seen) {
    ptxloom_compiler *compiler =
        new_compiler((ptxloom_compiler_options){.include_folders = (const char *[]){"parts"}, 1});
    const ptxloom_request request = {.path = "scale.yaml"};
    assert_int_equal(mkdir("parts", 0700), 0);
    write_file("scale.yaml", INCLUDING_SCALE);
    write_file("parts/factor.yaml", "define: {FACTOR: 2}\n");
    const ptxloom_compilation *first = compiled(compiler, request);
    assert_ptr_equal(compiled(compiler, request), first);
    write_file("parts/factor.yaml", "define: {FACTOR: 3}\n");
    assert_true(factor_of(compiled(compiler, request)) == 3);
    write_file("factor.yaml", "define: {FACTOR: 4}\n");
    assert_true(factor_of(compiled(compiler, request)) == 4);
    write_file("scale.yaml", SCALE);
    assert_true(factor_of(compiled(compiler, request)) == 0.5F);
    assert_true(factor_of(first) == 2);
    assert_int_equal(remove("scale.yaml"), 0);
    FAILS(ptxloom_compile(compiler, &request, &first), SPEC, "cannot read");
    ptxloom_compiler_destroy(compiler);
    assert_int_equal(remove("factor.yaml") + remove("parts/factor.yaml") + rmdir("parts"), 0);
}

typedef struct Worker {
    pthread_t thread;
    ptxloom_compiler *compiler;
    const ptxloom_compilation *held;
    bool right;
} Worker;

static void *work(void *argument) {
    Worker *worker = argument;
    worker->held = scale_by(worker->compiler, 100);
    worker->right = true;
    for (int i = 0; i < 2 * FACTORS; i++) {
        const ptxloom_compilation *scale = scale_by(worker->compiler, i % FACTORS);
        worker->right &= scale && factor_of(scale) == (float)(i % FACTORS);
        ptxloom_release(scale);
    }
    return NULL;
}

TEST(threads_share_a_compiler_whose_cache_is_too_small) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){.cache_limit = 150000});
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].compiler = compiler;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_true(workers[i].right && workers[i].held == workers[0].held);
    assert_true(factor_of(workers[0].held) == 100);
    ptxloom_compiler_destroy(compiler);
}

/* Under AddressSanitizer this is 0, and its own check for leaks serves. */
static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int first_free_descriptor(void) {
    int descriptor = dup(0);
    close(descriptor);
    return descriptor;
}

/* The C library keeps some freed blocks for itself. */
enum { SLACK_BYTES = 1 << 16 };

TEST(a_compilation_may_run_out_of_memory_anywhere) {
    write_file("swiglu.yaml", "kernel: k\ninclude: [swiglu.yaml]\n");
    const ptxloom_request request = {"swiglu.yaml", .variant = "f16"};
    size_t before = heap_bytes();
    int refusals = 0, descriptor = first_free_descriptor();
    for (size_t limit = 1;; limit += 100 + limit / 24, refusals++) {
        ptxloom_compiler *compiler =
            new_compiler((ptxloom_compiler_options){.memory_limit = limit});
        const ptxloom_compilation *compilation;
        ptxloom_status status = ptxloom_compile(compiler, &request, &compilation);
        ptxloom_compiler_destroy(compiler);
        if (status == PTXLOOM_OK)
            break;
        FAILS(status, OUT_OF_MEMORY, "memory_limit");
        assert_null(compilation);
    }
    assert_true(refusals > 20);
    assert_true(heap_bytes() <= before + SLACK_BYTES);
    assert_int_equal(first_free_descriptor(), descriptor);
    remove("swiglu.yaml");
}

static int compilations;

/* Each is new, so that it is compiled, loaded and in the end evicted; every tenth also fails. */
TEST(many_compilations_leak_nothing) {
    enum { WARM_UP = 50 };
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){.cache_limit = 1 << 19});
    size_t before = 0;
    for (int i = 0; i < WARM_UP + compilations; i++) {
        before = i == WARM_UP ? heap_bytes() : before;
        const ptxloom_compilation *scale = scale_by(compiler, i);
        assert_true(factor_of(scale) == (float)i);
        ptxloom_release(scale);
        if (i % 10 == 0) {
            FAILS(ptxloom_compile(compiler, &(ptxloom_request){.text = SCALE "  - y"}, &scale),
                  SPEC, "error");
            ptxloom_release(scale);
        }
    }
    printf("the heap went from %zu to %zu bytes\n", before, heap_bytes());
    assert_true(heap_bytes() <= before + SLACK_BYTES);
    ptxloom_compiler_destroy(compiler);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_request_gives_the_same_kernel_and_any_other_does_not),
        cmocka_unit_test(a_file_that_changes_or_appears_is_seen),
        cmocka_unit_test(threads_share_a_compiler_whose_cache_is_too_small),
        cmocka_unit_test(a_compilation_may_run_out_of_memory_anywhere),
    };
    const struct CMUnitTest leaks[] = {cmocka_unit_test(many_compilations_leak_nothing)};
    compilations = count > 1 ? atoi(words[1]) : 0;
    return compilations ? cmocka_run_group_tests(leaks, enter_new_folder, remove_folder)
                        : cmocka_run_group_tests(tests, enter_new_folder, remove_folder);
}
