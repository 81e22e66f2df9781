// Bit-quads: sums over every 2x2 window of each image, in one pass with no intermediate image.
//
//   a b      d is 32 pixels of a row, and a, b and c are their neighbours, zero outside the image.
//   c d      Every product below needs a pixel of the right column and of the bottom row, so
//            windows whose d lies in the padding add nothing.
//
// A thread walks down a strip, 32 pixels wide, with the row above in registers. A warp stays in
// one image, and adds to its `sums` once. Those must start at zero.
#include "pixels.cuh"

// The ten products from which the host derives all 16 bins.
struct Products {
  static constexpr int size = 10;
  __device__ static void add(int* sums, u32 a, u32 b, u32 c, u32 d) {
    const u32 products[size] = {d,         c & d,     b & d,     a & d,     b & c,
                                b & c & d, a & c & d, a & b & d, a & b & c, a & b & c & d};
#pragma unroll
    for (int i = 0; i < size; i++) sums[i] += __popc(products[i]);
  }
};

struct Area {
  static constexpr int size = 1;
  __device__ static void add(int* sums, u32, u32, u32, u32 d) { sums[0] += __popc(d); }
};

// #0001 + #1001 - #0111
struct Euler4 {
  static constexpr int size = 1;
  __device__ static void add(int* sums, u32 a, u32 b, u32 c, u32 d) {
    sums[0] += __popc(~b & ~c & d) - __popc(~a & b & c & d);
  }
};

// #0001 - #0110 - #0111
struct Euler8 {
  static constexpr int size = 1;
  __device__ static void add(int* sums, u32 a, u32 b, u32 c, u32 d) {
    sums[0] += __popc(~a & ~b & ~c & d) - __popc(~a & b & c);
  }
};

struct Strips {
  i64 images, height, width, rows_each, warps_per_image;
};

template <class Tally, class Rows>
__device__ __forceinline__ void sum_strips(Rows rows, Strips strips, u64* totals) {
  i64 warp = thread_index() / 32, image = warp / strips.warps_per_image;
  if (image >= strips.images) return;
  i64 strip = (warp - image * strips.warps_per_image) * 32 + lane_index();
  i64 across = (strips.width + 31) >> 5, band = strip / across, half = strip - band * across;
  i64 top = band * strips.rows_each, row = image * strips.height + top;
  int count = max(min(strips.rows_each, strips.height - top), 0ll);

  auto left_of = [&](u32 pixels, i64 in_row) {
    return pixels << 1 | (half ? rows.pixel_before(in_row, half) : 0);
  };
  int sums[Tally::size] = {};
  u32 a = 0, b = 0;
  if (count && top) b = rows.read(row - 1, half), a = left_of(b, row - 1);
#pragma unroll 4
  for (int i = 0; i < count; i++) {
    u32 d = rows.read(row + i, half), c = left_of(d, row + i);
    Tally::add(sums, a, b, c, d);
    a = c, b = d;
  }

  i64 mine = 0;
#pragma unroll
  for (int i = 0; i < Tally::size; i++) {
    int sum = warp_sum(sums[i]);
    if (lane_index() == i) mine = sum;
  }
  if (mine) atomicAdd(&totals[image * Tally::size + lane_index()], (u64)mine);
}

// `tally` is 0 for the products, 1 for the area, and 4 or 8 for the Euler number.
template <class Rows>
__device__ __forceinline__ void sum_windows(i64 tally, Rows rows, Strips strips, u64* totals) {
  if (tally == 0) sum_strips<Products>(rows, strips, totals);
  if (tally == 1) sum_strips<Area>(rows, strips, totals);
  if (tally == 4) sum_strips<Euler4>(rows, strips, totals);
  if (tally == 8) sum_strips<Euler8>(rows, strips, totals);
}

extern "C" __global__ void sum_packed(const u32* __restrict__ halves, i64 images, i64 height,
                                      i64 width, i64 strip_rows, i64 warps_per_image, i64 tally,
                                      u64* sums) {
  Strips strips{images, height, width, strip_rows, warps_per_image};
  sum_windows(tally, PackedRows{halves, 2 * words_in_row(width)}, strips, sums);
}

extern "C" __global__ void sum_bytes(const u8* __restrict__ pixels, i64 images, i64 height,
                                     i64 width, i64 strip_rows, i64 warps_per_image, i64 tally,
                                     u64* sums) {
  Strips strips{images, height, width, strip_rows, warps_per_image};
  if (loads_are_whole(pixels, width)) {
    sum_windows(tally, ByteRows<true>{pixels, images * height, width}, strips, sums);
  } else {
    sum_windows(tally, ByteRows<false>{pixels, images * height, width}, strips, sums);
  }
}
