// Readers that give 32 pixels of a row as 32 bits, from packed rows or from a byte a pixel.
// `half` counts 32-bit words along the row, and must start inside the width.
#pragma once
#include "bits.cuh"

// Each byte's top bit is set when the byte is not zero.
__device__ __forceinline__ u32 flag_bytes(u32 bytes) {
  return (((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) & 0x80808080;
}

// The multiplication lines the eight flags up in the top byte.
__device__ __forceinline__ u32 pack_8(u32 first, u32 second) {
  return (flag_bytes(first) >> 4 | flag_bytes(second)) * 0x00204081 >> 24;
}

__device__ __forceinline__ u32 pack_16(const u8* aligned) {
  uint4 bytes = *(const uint4*)aligned;
  return pack_8(bytes.x, bytes.y) | pack_8(bytes.z, bytes.w) << 8;
}

struct PackedRows {
  const u32* __restrict__ halves;
  i64 stride;

  __device__ u32 read(i64 row, i64 half) const { return halves[row * stride + half]; }
  __device__ u32 pixel_before(i64 row, i64 half) const { return read(row, half - 1) >> 31; }
};

// `whole` promises that every 32 pixels are two aligned 16-byte loads.
template <bool whole>
struct ByteRows {
  const u8* __restrict__ pixels;
  i64 rows, width;

  __device__ u32 read(i64 row, i64 half) const {
    i64 first = row * width + 32 * half;
    if (whole) return pack_16(pixels + first) | pack_16(pixels + first + 16) << 16;

    // Load the aligned blocks that cover the pixels, and shift the surplus out.
    int count = min(width - 32 * half, 32ll);
    int skew = (u64)(pixels + first) % 16;
    i64 block = first - skew;
    u64 bits = 0;
    if (block >= 0 && block + 48 <= rows * width) {
      bits = pack_16(pixels + block) | pack_16(pixels + block + 16) << 16;
      if (skew + count > 32) bits |= (u64)pack_16(pixels + block + 32) << 32;
      return bits >> skew & low_bits(count);
    }
#pragma unroll 1
    for (int i = 0; i < count; i++) bits |= (u64)(pixels[first + i] != 0) << i;
    return bits;
  }

  __device__ u32 pixel_before(i64 row, i64 half) const {
    return pixels[row * width + 32 * half - 1] != 0;
  }
};

__device__ __forceinline__ bool loads_are_whole(const u8* pixels, i64 width) {
  return width % 32 == 0 && (u64)pixels % 16 == 0;
}
