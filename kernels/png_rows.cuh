// Reading the rows that kernels/unfilter.cu leaves, in pieces of 32 pixels.
//
// Most pieces of a mask are flat, and one lane deals with each of those. The whole warp then takes
// the others in turn, a lane a pixel.
#pragma once
#include "png.cuh"

struct Piece {
  // Its first byte within the file, and its pixels, which are fewer at the end of a row.
  u32 at;
  int pixels;
};

// One file. A pixel is a number that holds its stored bytes, the first one lowest.
struct StoredRows {
  const u8* bytes;
  int depth, channels, pixel_bits;
  i64 width;
  u32 pitch;

  __device__ StoredRows(const u8* rows, i64 file, i64 width, i64 height, i64 depth, i64 channels)
      : depth(depth), channels(channels), pixel_bits(depth * channels), width(width) {
    pitch = (width * pixel_bits + 127) / 128 * 16;
    bytes = rows + file * height * pitch;
  }

  __device__ __forceinline__ Piece piece(u32 row, u32 column) const {
    return {row * pitch + column * 4 * pixel_bits, (int)max(min(width - 32ll * column, 32ll), 0ll)};
  }

  __device__ __forceinline__ u64 pixel(u32 at, int x) const {
    const u8* first = bytes + at + (x * pixel_bits >> 3);
    if (pixel_bits <= 8) return *first >> (-(x + 1) * pixel_bits & 7) & ((1 << pixel_bits) - 1);
    if (pixel_bits == 16) return *(const u16*)first;
    if (pixel_bits == 24) return first[0] | first[1] << 8 | first[2] << 16;
    if (pixel_bits == 32) return *(const u32*)first;
    if (pixel_bits == 64) return *(const u64*)first;
    const u16* samples = (const u16*)first;
    return samples[0] | (u64)samples[1] << 16 | (u64)samples[2] << 32;
  }

  // Zero for a channel that the file lacks.
  __device__ __forceinline__ u32 sample(u64 pixel, int channel) const {
    u32 stored = pixel >> depth * channel;
    return depth == 16 ? (stored & 255) << 8 | (stored >> 8 & 255) : stored & 255;
  }

  // Whether it has 32 pixels, all alike. Then moving its bits along by a pixel changes nothing.
  __device__ __forceinline__ bool is_flat(Piece piece) const {
    if (piece.pixels < 32) return false;
    const u8* first = bytes + piece.at;
    if (pixel_bits == 1) return *(const u32*)first + 1 <= 1;
    u64 changes = 0, last;
    if (pixel_bits == 2) {
      last = *(const u64*)first;
    } else {
      for (int i = 0; i < pixel_bits / 4; i++) {
        uint4 v = ((const uint4*)first)[i];
        u64 low = v.x | (u64)v.y << 32, high = v.z | (u64)v.w << 32;
        if (i) changes |= last ^ moved(last, low);
        changes |= low ^ moved(low, high);
        last = high;
      }
    }
    return (changes | ((last ^ moved(last, 0)) & low_bits(64 - pixel_bits))) == 0;
  }

  __device__ __forceinline__ u64 moved(u64 word, u64 next) const {
    return word >> 1 >> (pixel_bits - 1) | next << (64 - pixel_bits);
  }

  // The whole warp calls this, each lane with its own piece. For each that is not flat, all lanes
  // call `visit(owner, exists, pixel)` with the lane that owns it, and with one of its pixels.
  template <class Visit>
  __device__ __forceinline__ void share_out(Piece own, bool flat, Visit visit) const {
    for (u32 owners = __ballot_sync(ALL_LANES, !flat && own.pixels); owners; owners &= owners - 1) {
      int owner = __ffs(owners) - 1;
      u32 at = __shfl_sync(ALL_LANES, own.at, owner);
      bool exists = lane_index() < __shfl_sync(ALL_LANES, own.pixels, owner);
      visit(owner, exists, pixel(at, exists ? lane_index() : 0));
    }
  }
};
