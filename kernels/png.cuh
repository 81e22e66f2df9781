// What the PNG kernels share. The columns of facts are those of gpucurve/backends/png/tables.py.
#pragma once
#include "bits.cuh"

typedef unsigned short u16;

constexpr int LEVELS = 0, FIRST = 1, OTHER = 2, COLOURED = 3, LOWEST = 4, HIGHEST = 8, FACTS = 13;
constexpr int SUB = 1, UP = 2, AVERAGE = 3, PAETH = 4;

// Deflate (RFC 1951) inside zlib's wrapper (RFC 1950).
constexpr int STORED = 0, FIXED = 1, DYNAMIC = 2;
constexpr int END_OF_BLOCK = 256, LENGTH_SYMBOLS = 286, DISTANCE_SYMBOLS = 30;
constexpr int SHORTEST_MATCH = 3, LONGEST_MATCH = 258, LONGEST_CODE = 15;
// A code of n bits takes `CODE_SPACE >> n` of this, and a complete set takes it all.
constexpr u32 CODE_SPACE = 1 << LONGEST_CODE;
constexpr u32 ADLER_MODULUS = 65521;

__device__ __forceinline__ int fixed_code_length(int symbol) {
  return symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
}

// A dynamic block's header lists the 19 symbols of its own code in this order.
__device__ __forceinline__ int header_symbol(int place) {
  return "\20\21\22\0\10\7\11\6\12\5\13\4\14\3\15\2\16\1\17"[place];
}

// Adler-32 of `size` bytes, from their sum, and the sum of each times its distance from the end.
// Both sums can be made in any order. It is returned as it is stored, with its top byte first.
__device__ __forceinline__ u32 stored_adler(u32 sum, u32 weighted_sum, u32 size) {
  u32 low = (sum + 1) % ADLER_MODULUS, high = (weighted_sum + size) % ADLER_MODULUS;
  return high >> 8 | (high & 255) << 8 | (low >> 8) << 16 | low << 24;
}
