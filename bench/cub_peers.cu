// CUB's device-wide algorithms, for timed_peers.py. Each takes its workspace as CUB does, and then
// the tensors of the operation in primitive_operations.py, in order.
#include <cstdint>
#include <cub/cub.cuh>

#define PEER(name) \
    extern "C" int name(void *space, size_t *bytes, void **tensors, int count, cudaStream_t stream)
#define TENSOR(type, index) static_cast<type *>(tensors[index])

PEER(cub_reduce) {
    return cub::DeviceReduce::Sum(space, *bytes, TENSOR(int, 0), TENSOR(int, 1), count, stream);
}

PEER(cub_scan) {
    return cub::DeviceScan::InclusiveSum(space, *bytes, TENSOR(int, 0), TENSOR(int, 1), count,
                                         stream);
}

PEER(cub_select) {
    return cub::DeviceSelect::Flagged(space, *bytes, TENSOR(int, 0), TENSOR(uint8_t, 1),
                                      TENSOR(int, 3), TENSOR(int64_t, 2), count, stream);
}

PEER(cub_histogram) {
    return cub::DeviceHistogram::HistogramEven(space, *bytes, TENSOR(uint8_t, 0),
                                               TENSOR(unsigned long long, 1), 257, 0, 256, count,
                                               stream);
}

PEER(cub_sort) {
    return cub::DeviceRadixSort::SortKeys(space, *bytes, TENSOR(int, 0), TENSOR(int, 1), count, 0,
                                          32, stream);
}
