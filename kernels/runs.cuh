// Runs, as gpucurve/core/runs.py defines them: pairs of positions in reading order.
#pragma once
#include "bits.cuh"

constexpr int BLOCK = 256;

__device__ __forceinline__ int bit_length(u64 word) {
  return word >> 32 ? 64 - __clz((u32)(word >> 32)) : 32 - __clz((u32)word);
}

// A position holds the bits of the image, slice, row and column. Each axis has room to spare.
struct Grid {
  i64 depth, height, width;
  int row_shift, slice_shift, image_shift;

  __device__ Grid(i64 depth, i64 height, i64 width)
      : depth(depth), height(height), width(width), row_shift(bit_length(width)),
        slice_shift(row_shift + bit_length(height)), image_shift(slice_shift + bit_length(depth)) {}

  __device__ i64 image(i64 at) const { return at >> image_shift; }
  __device__ i64 z(i64 at) const { return (at & low_bits(image_shift)) >> slice_shift; }
  __device__ i64 y(i64 at) const { return (at & low_bits(slice_shift)) >> row_shift; }
  __device__ i64 x(i64 at) const { return at & low_bits(row_shift); }
  // Counts through the whole batch.
  __device__ i64 row(i64 at) const { return (image(at) * depth + z(at)) * height + y(at); }
  // The reverse: the position of that row's first pixel.
  __device__ i64 start_of_row(i64 row) const {
    i64 slice = row / height, image = slice / depth;
    return (image << image_shift) + ((slice - image * depth) << slice_shift) +
           ((row - slice * height) << row_shift);
  }

  // How far back the earlier rows lie: above, behind, behind and above, behind and below.
  __device__ i64 step(int side) const {
    i64 up = 1ll << row_shift, back = 1ll << slice_shift;
    return side == 0 ? up : side == 1 ? back : side == 2 ? back + up : back - up;
  }
};

// Every kernel over runs starts with these. Only the first `*used` runs mean anything.
#define RUNS const i64* __restrict__ bounds, const i64* __restrict__ used, i64 depth, i64 height, i64 width

// The host may not know how many runs there are, so the threads stride over them.
__device__ __forceinline__ i64 thread_count() { return (i64)gridDim.x * blockDim.x; }

// The first run that ends after `position`, which `run` does. It is near, so gallop back.
__device__ __forceinline__ i64 first_ending_after(const i64* bounds, i64 run, i64 position) {
  i64 before = run - 1;
  for (i64 leap = 2; before >= 0 && bounds[2 * before + 1] > position; leap *= 2) {
    run = before, before = max(before - leap, -1ll);
  }
  while (before + 1 < run) {
    i64 middle = (before + run) / 2;
    if (bounds[2 * middle + 1] > position) run = middle;
    else before = middle;
  }
  return run;
}
