// Runs a kernel that CuPy has generated, on the emulator's fibers if it has barriers.
//
// Threads go backwards, so that a scatter to one place keeps another value than NumPy's.

#include <pmmintrin.h>

#include "collectives.cpp"
#include "scheduler.cpp"

namespace emulator {

// CuPy's kernels are not ours to check, and are compiled without the hooks that would.
void map_memory(const Launch&) {}
void before_atomic(const void*, Word, const void*) {}
void forget_shared_memory() {}
void note_barrier() {}
void note_warp_barrier(int) {}
Word offset_in_library(const void*) { return 0; }

namespace {

using Entry = void (*)(void**);

const char* run_on_fibers(Entry entry, void** arguments, unsigned blocks, unsigned threads) {
    static Entry running;
    static void** running_with;
    running = entry, running_with = arguments;
    static const Kernel kernel = {[](const Argument*) { running(running_with); }};
    static Launch request;
    request = {&kernel, nullptr, blocks, threads, kReversed};
    emulator_launch(&request);
    return request.fault;
}

const char* run_in_a_loop(Entry entry, void** arguments, unsigned blocks, unsigned threads) {
    gridDim = {blocks, 1, 1};
    blockDim = {threads, 1, 1};
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
        for (threadIdx.x = threads; threadIdx.x-- > 0;) entry(arguments);
    }
    return "";
}

}  // namespace

// Returns the fault, which is empty if the kernel ran to its end.
EMULATOR_EXPORT const char* simulation_launch(Entry entry, void** arguments, unsigned blocks,
                                              unsigned threads, int needs_fibers, int flushes) {
    unsigned usual = _mm_getcsr();
    // CuPy compiles with -ftz=true.
    if (flushes) _mm_setcsr(usual | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    auto run = needs_fibers ? run_on_fibers : run_in_a_loop;
    const char* fault = run(entry, arguments, blocks, threads);
    _mm_setcsr(usual);
    return fault;
}

}  // namespace emulator
