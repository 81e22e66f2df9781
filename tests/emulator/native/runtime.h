// What the runtime offers to compiled kernels and to Python. Kernels include it, so it includes
// no standard header.
#pragma once

#define EMULATOR_EXPORT extern "C" __attribute__((visibility("default")))

namespace emulator {

using Word = unsigned long long;

constexpr int kWarpSize = 32;
constexpr int kMaxThreads = 1024;

struct Index {
    unsigned x, y, z;
};

struct Parameter {
    int is_pointer;
    int size;  // of the value, or of one element behind the pointer
    int is_writable;
};

struct Argument {
    Word value;  // an integer, or the address of an array
    Word bytes;  // the length of the array
};

struct Kernel {
    void (*call)(const Argument*);
    const Parameter* parameters;
    int parameter_count;
    int max_threads;
};

struct Launch {
    const Kernel* kernel;
    const Argument* arguments;
    unsigned blocks, threads;
    Word schedule;
    long long step_budget;
    Word fault_offset;  // out: where the faulting instruction lies in the library
    char fault[256];    // out: empty if the kernel ran to its end
};

enum class Collective { kBarrier, kSyncWarp, kBallot, kSum, kShuffle };

// One thread's part in a collective operation.
struct Request {
    Collective operation;
    int line;  // tells call sites apart; addresses would not, as g++ duplicates code
    unsigned mask;
    Word value;
    int source_lane;
};

// Waits for the other threads of the operation, and returns this thread's result.
Word join(const Request& request);

// Checks an atomic access on behalf of `instruction`. Other threads may run before it returns.
void before_atomic(const void* address, Word size, const void* instruction);

}  // namespace emulator
