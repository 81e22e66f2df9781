// The part of CUDA C++ that the kernels use, for g++. Anything else fails to compile.
#pragma once

#include "runtime.h"

// g++ does not instrument a struct that a call copies from or to memory, so inline every call.
#define __global__ __attribute__((flatten))
#define __noinline__
#define __forceinline__ inline
#define __device__
#define __host__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// The linker gathers thread-local variables in one segment, which serves as shared memory.
#define __shared__ thread_local

using size_t = decltype(sizeof(int));

// The scheduler rewrites these at each switch, so to any one thread they are constants.
extern const emulator::Index threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = emulator::kWarpSize;

// Vectors, loads and stores

struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

template <class T>
T __ldg(const T* address) { return *address; }
template <class T>
T __ldcs(const T* address) { return *address; }
template <class T, class Value>
void __stcs(T* address, Value value) { *address = value; }

// Integers

template <class A, class B, class Common = decltype(A() + B())>
Common min(A a, B b) { return Common(a) < Common(b) ? a : b; }
template <class A, class B, class Common = decltype(A() + B())>
Common max(A a, B b) { return Common(a) > Common(b) ? a : b; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }

inline unsigned __brev(unsigned x) {
    x = (x & 0x55555555u) << 1 | (x >> 1 & 0x55555555u);
    x = (x & 0x33333333u) << 2 | (x >> 2 & 0x33333333u);
    x = (x & 0x0f0f0f0fu) << 4 | (x >> 4 & 0x0f0f0f0fu);
    return __builtin_bswap32(x);
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return (emulator::Word(high) << 32 | low) << (shift % 32) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (emulator::Word(high) << 32 | low) >> (shift % 32);
}

// Barriers and votes. A default argument is evaluated at the call, so `line` is the caller's.

#define CALLER_LINE int line = __builtin_LINE()

inline int __syncthreads_or(int predicate, CALLER_LINE) {
    return emulator::join({emulator::Collective::kBarrier, line, 0, predicate != 0});
}
inline void __syncthreads(CALLER_LINE) { __syncthreads_or(0, line); }

inline void __syncwarp(unsigned mask = ~0u, CALLER_LINE) {
    emulator::join({emulator::Collective::kSyncWarp, line, mask});
}

inline unsigned __ballot_sync(unsigned mask, int predicate, CALLER_LINE) {
    return emulator::join({emulator::Collective::kBallot, line, mask, predicate != 0});
}
inline int __any_sync(unsigned mask, int predicate, CALLER_LINE) {
    return __ballot_sync(mask, predicate, line) != 0;
}
inline int __all_sync(unsigned mask, int predicate, CALLER_LINE) {
    return __ballot_sync(mask, !predicate, line) == 0;
}

#if __CUDA_ARCH__ >= 800
inline unsigned __reduce_add_sync(unsigned mask, unsigned value, CALLER_LINE) {
    return emulator::join({emulator::Collective::kSum, line, mask, value});
}
inline int __reduce_add_sync(unsigned mask, int value, CALLER_LINE) {
    return __reduce_add_sync(mask, unsigned(value), line);
}
#endif

// Shuffles. `width` cuts the warp into segments; a lane whose source lies past its
// segment's end (or, shifting up, before its start) keeps its own value.

namespace emulator {

inline int lane() { return threadIdx.x % kWarpSize; }
inline int segment_start(int width) { return lane() & -width; }

template <class T>
auto shuffle(unsigned mask, T value, int source, int width, int line) {
    if (source >= segment_start(width) + width) source = lane();
    union {
        Word bits;
        decltype(+value) number;
    } cell = {};
    cell.number = value;
    cell.bits = join({Collective::kShuffle, line, mask, cell.bits, source});
    return cell.number;
}

}  // namespace emulator

template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize, CALLER_LINE) {
    source = emulator::segment_start(width) + (source & (width - 1));
    return emulator::shuffle(mask, value, source, width, line);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize, CALLER_LINE) {
    int source = emulator::lane() - int(delta % warpSize);
    if (source < emulator::segment_start(width)) source = emulator::lane();
    return emulator::shuffle(mask, value, source, width, line);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize, CALLER_LINE) {
    return emulator::shuffle(mask, value, emulator::lane() + delta % warpSize, width, line);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, CALLER_LINE) {
    return emulator::shuffle(mask, value, emulator::lane() ^ (flip & (warpSize - 1)), width, line);
}

#undef CALLER_LINE

// Atomics

namespace emulator {

// Not instrumented, so no other thread runs between the load and the store.
template <class T, class Update>
__attribute__((noinline, no_sanitize("thread", "undefined"))) T atomic(T* address, Update update) {
    before_atomic((const void*)address, sizeof(T), __builtin_return_address(0));
    T old = *address;
    *address = update(old);
    return old;
}

}  // namespace emulator

template <class T, class Value>
T atomicAdd(T* address, Value value) {
    return emulator::atomic(address, [=](T old) { return T(emulator::Word(old) + T(value)); });
}
template <class T, class Value>
T atomicMin(T* address, Value value) {
    return emulator::atomic(address, [=](T old) { return min(old, T(value)); });
}
template <class T, class Value>
T atomicMax(T* address, Value value) {
    return emulator::atomic(address, [=](T old) { return max(old, T(value)); });
}
template <class T, class Value>
T atomicOr(T* address, Value value) {
    return emulator::atomic(address, [=](T old) { return old | T(value); });
}
template <class T, class Value>
T atomicExch(T* address, Value value) {
    return emulator::atomic(address, [=](T) { return T(value); });
}
template <class T, class Expected, class Value>
T atomicCAS(T* address, Expected expected, Value value) {
    return emulator::atomic(address, [=](T old) { return old == T(expected) ? T(value) : old; });
}
template <class Value>
double atomicAdd(double* address, Value value) {
    return emulator::atomic(address, [=](double old) { return old + double(value); });
}

// kernels/bits.cuh marks the races that are meant with these. As atomics, they are not reported.
#define HAS_RACY_ACCESSES
template <class T>
T racy_load(T* address) {
    return emulator::atomic(address, [](T old) { return old; });
}
template <class T>
void racy_store(T* address, T value) { atomicExch(address, value); }
