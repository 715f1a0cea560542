/* Scratch. The driver's default pool gives its memory back at every synchronise, so the runtime has
 * one of its own for each device, which keeps it until it is trimmed. A pool outlives any context.
 *
 * Two threads' passes must not interleave on one lent buffer, so a launch holds the loan's lock
 * while it enqueues. Loans are reused rather than freed, so that a lock never goes away. */
#include "runtime/scratch.h"

#include "runtime/platform.h"

#include <ptxloom/table.h>
#include <stdlib.h>

typedef struct Pool {
    struct Pool *next;
    CUdevice device;
    CUmemoryPool handle;
} Pool;

/* The same handle means another stream in each context, and for one of them in each thread. */
typedef struct Borrower {
    unsigned long long context, thread;
    uintptr_t stream;
} Borrower;

typedef struct Loan {
    struct Loan *next;
    Lock lock;
    Borrower borrower;
    CUdeviceptr address; /* as it was lent; 0 once it has been taken back */
    size_t bytes;
} Loan;

static Pool *pools;
static Loan *loans;
static Lock lists = LOCK_INITIALIZER;

static CUresult add_pool(const Driver *driver, CUdevice device, CUmemoryPool *handle) {
    Pool *pool = malloc(sizeof *pool);
    if (!pool)
        return RESULT_OUT_OF_MEMORY;
    PoolProperties properties = {.allocation_type = ALLOCATION_PINNED,
                                 .location_type = LOCATION_DEVICE,
                                 .location_id = device};
    CUresult result = driver->pool_create(handle, (const CUmemPoolProps *)&properties);
    if (result) {
        free(pool);
        return result;
    }
    *pool = (Pool){pools, device, *handle};
    pools = pool;
    uint64_t keep_all = UINT64_MAX;
    return driver->pool_set(*handle, POOL_RELEASE_THRESHOLD, &keep_all);
}

/* Gives NULL if there is none and `create` is false. */
static CUresult find_pool(const Scope *scope, bool create, CUmemoryPool *handle) {
    CUdevice device;
    CUresult result = scope->driver->context_device(&device);
    if (result)
        return result;
    ptxloom_lock(&lists);
    const Pool *pool = pools;
    while (pool && pool->device != device)
        pool = pool->next;
    *handle = pool ? pool->handle : NULL;
    if (!pool && create)
        result = add_pool(scope->driver, device, handle);
    ptxloom_unlock(&lists);
    return result;
}

ptxloom_status ptxloom_prepare_pool(const Scope *scope) {
    CUmemoryPool pool;
    CUresult result = find_pool(scope, true, &pool);
    return driver_status(result == RESULT_NOT_SUPPORTED ? 0 : result, "creating the scratch pool");
}

bool ptxloom_trim_pool(const Scope *scope) {
    CUmemoryPool pool;
    return find_pool(scope, false, &pool) == 0 && pool && scope->driver->pool_trim(pool, 0) == 0;
}

ptxloom_status ptxloom_trim_scratch(void) {
    ptxloom_lock(&lists);
    const Pool *pool = pools;
    ptxloom_unlock(&lists);
    for (const Driver *driver; pool; pool = pool->next) {
        TRY(ptxloom_driver_open(&driver));
        TRY(driver_status(driver->pool_trim(pool->handle, 0), "trimming the scratch pool"));
    }
    return PTXLOOM_OK;
}

/* The caller holds `lists`. */
static Borrower borrower_of(const Scope *scope) {
    static unsigned long long threads;
    static THREAD_LOCAL unsigned long long thread;
    uintptr_t stream = scope->stream ? (uintptr_t)scope->stream : STREAM_LEGACY;
    if (stream != STREAM_PER_THREAD)
        return (Borrower){scope->id, 0, stream};
    thread = thread ? thread : ++threads;
    return (Borrower){scope->id, thread, stream};
}

/* The caller holds `lists`. */
static Loan *find_loan(Borrower borrower) {
    Loan *loan = loans;
    while (loan &&
           !(loan->address && loan->borrower.context == borrower.context &&
             loan->borrower.stream == borrower.stream && loan->borrower.thread == borrower.thread))
        loan = loan->next;
    return loan;
}

static Loan *unused_loan(void) {
    Loan *loan = loans;
    while (loan && loan->address)
        loan = loan->next;
    if (loan)
        return loan;
    loan = malloc(sizeof *loan);
    if (loan) {
        *loan = (Loan){.next = loans, .lock = LOCK_INITIALIZER};
        loans = loan;
    }
    return loan;
}

ptxloom_status ptxloom_lend_scratch(ptxloom_stream stream, void *device, size_t bytes) {
    if (bytes)
        NOT_NULL(device);
    Scope scope;
    TRY(ptxloom_enter(&scope, stream));
    ptxloom_lock(&lists);
    Borrower borrower = borrower_of(&scope);
    Loan *loan = find_loan(borrower);
    loan = loan || !device ? loan : unused_loan();
    if (loan) {
        ptxloom_lock(&loan->lock);
        loan->borrower = borrower;
        loan->address = device_address(device);
        loan->bytes = bytes;
        ptxloom_unlock(&loan->lock);
    }
    ptxloom_unlock(&lists);
    return leave(&scope, device && !loan ? ptxloom_fail_host_memory() : PTXLOOM_OK);
}

static bool lies_in(const Driver *driver, const Loan *loan, CUdeviceptr allocation) {
    CUdeviceptr start = 0;
    size_t bytes = 0;
    return loan->address >= allocation && driver->address_range(&start, &bytes, allocation) == 0 &&
           start == allocation && loan->address - start < bytes;
}

void ptxloom_end_loans(const Scope *scope, CUdeviceptr allocation) {
    ptxloom_lock(&lists);
    for (Loan *loan = loans; loan; loan = loan->next) {
        if (!lies_in(scope->driver, loan, allocation))
            continue;
        ptxloom_lock(&loan->lock);
        loan->address = 0;
        ptxloom_unlock(&loan->lock);
    }
    ptxloom_unlock(&lists);
}

static ptxloom_status take_from_pool(const Scope *scope, size_t bytes, bool optional,
                                     Scratch *scratch) {
    CUmemoryPool pool;
    CUresult result = find_pool(scope, true, &pool);
    if (!result)
        result = scope->driver->pool_allocate(&scratch->address, bytes, pool, scope->stream);
    if (!result)
        return PTXLOOM_OK;
    scratch->address = 0;
    if (optional && (result == RESULT_NOT_SUPPORTED || result == RESULT_OUT_OF_MEMORY))
        return PTXLOOM_OK;
    ptxloom_status status = ptxloom_driver_fail(result, "allocating %zu bytes of scratch", bytes);
    if (result == RESULT_NOT_SUPPORTED)
        ptxloom_error_append(". This device has no memory pools: use ptxloom_lend_scratch");
    return status;
}

ptxloom_status ptxloom_take_scratch(const Scope *scope, size_t bytes, bool optional,
                                    Scratch *scratch) {
    *scratch = (Scratch){0};
    ptxloom_lock(&lists);
    Loan *loan = find_loan(borrower_of(scope));
    if (loan)
        ptxloom_lock(&loan->lock);
    ptxloom_unlock(&lists);
    if (!loan)
        return take_from_pool(scope, bytes, optional, scratch);
    size_t skipped = (0 - loan->address) % PTXLOOM_SCRATCH_ALIGNMENT;
    size_t lent = loan->bytes > skipped ? loan->bytes - skipped : 0;
    if (bytes <= lent) {
        *scratch = (Scratch){loan->address + skipped, lent, loan};
        return PTXLOOM_OK;
    }
    ptxloom_unlock(&loan->lock);
    if (optional)
        return PTXLOOM_OK;
    return ptxloom_fail(PTXLOOM_ERROR_OUT_OF_MEMORY,
                        "the launch needs %zu bytes of scratch, and its stream was lent %zu from "
                        "a multiple of %d; ptxloom_scratch_bytes says how much to lend",
                        bytes, lent, PTXLOOM_SCRATCH_ALIGNMENT);
}

ptxloom_status ptxloom_return_scratch(const Scope *scope, Scratch *scratch, ptxloom_status status) {
    CUresult result = 0;
    if (scratch->loan)
        ptxloom_unlock(&scratch->loan->lock);
    else if (scratch->address)
        result = scope->driver->pool_release(scratch->address, scope->stream);
    *scratch = (Scratch){0};
    return status ? status : driver_status(result, "releasing scratch");
}
