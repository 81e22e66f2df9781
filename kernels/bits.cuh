// What every kernel shares. Images are packed at one bit a pixel: bit i of a row's 64-bit word w
// is column 64 * w + i, and bits past the width are zero. A batch is one tall stack of rows.
//
// Every scalar parameter is i64, because that is how CuPy passes a Python int.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr u32 ALL_LANES = 0xffffffffu;

__device__ __forceinline__ i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ int lane_index() { return threadIdx.x % 32; }

__device__ __forceinline__ i64 words_in_row(i64 width) { return (width + 63) >> 6; }

// Bits 0 to count - 1, for any count >= 0.
__device__ __forceinline__ u64 low_bits(i64 count) {
  return count >= 64 ? ~0ull : (1ull << count) - 1;
}

__device__ __forceinline__ u64 lowest_bit(u64 word) { return word & (0 - word); }

// Plain accesses to what other blocks change meanwhile, where a stale value does no harm. The
// emulator has its own, and reports every other race between blocks.
#ifndef HAS_RACY_ACCESSES
template <class T>
__device__ __forceinline__ T racy_load(T* address) { return *address; }
template <class T>
__device__ __forceinline__ void racy_store(T* address, T value) { *address = value; }
#endif

__device__ __forceinline__ int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(ALL_LANES, value);
#else
  for (int distance = 16; distance; distance /= 2) {
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  }
  return value;
#endif
}

// A team of 1, 2, 4 ... 32 neighbouring lanes takes one row, so narrow images still fill a warp.
// Lanes past the last row stay in step with their warp, and must not touch memory.
struct RowTeam {
  int size, rank;
  i64 row;

  __device__ explicit RowTeam(i64 log2_size)
      : size(1 << log2_size), rank(threadIdx.x & (size - 1)), row(thread_index() >> log2_size) {}

  // The sum over the team's lower ranks, plus `carry`; then adds the team's total to `carry`.
  __device__ u32 sum_before(u32 value, u32& carry) const {
    u32 sum = value;
    for (int distance = 1; distance < size; distance *= 2) {
      u32 lower = __shfl_up_sync(ALL_LANES, sum, distance, size);
      if (rank >= distance) sum += lower;
    }
    u32 before = carry + sum - value;
    carry += __shfl_sync(ALL_LANES, sum, size - 1, size);
    return before;
  }

  // The same modulo 2, which one ballot gives.
  __device__ u32 parity_before(u32 odd, u32& carry) const {
    u32 team = __ballot_sync(ALL_LANES, odd) >> (lane_index() - rank) & (u32)low_bits(size);
    u32 before = (carry + __popc(team & (u32)low_bits(rank))) & 1;
    carry += __popc(team);
    return before;
  }
};
