// Between a byte a pixel (non-zero is on) and a bit a pixel. Both move 16 bytes at a time.
#include "pixels.cuh"

// One thread for each 32-bit half of a word, padding included.
extern "C" __global__ void pack(const u8* __restrict__ pixels, i64 rows, i64 width,
                                u32* __restrict__ halves) {
  i64 index = thread_index(), stride = 2 * words_in_row(width);
  if (index >= rows * stride) return;
  i64 row = rows == 1 ? 0 : index / stride, half = index - row * stride;
  if (32 * half >= width) {
    halves[index] = 0;
  } else if (loads_are_whole(pixels, width)) {
    halves[index] = ByteRows<true>{pixels, rows, width}.read(row, half);
  } else {
    halves[index] = ByteRows<false>{pixels, rows, width}.read(row, half);
  }
}

// From pixels in the order (column, row, image). One thread for each word, and neighbouring
// threads read neighbouring bytes.
extern "C" __global__ void pack_fortran(const u8* __restrict__ pixels, i64 images, i64 height,
                                        i64 width, u64* __restrict__ words) {
  i64 rows = images * height, stride = words_in_row(width);
  i64 word = thread_index() / rows, line = thread_index() - word * rows;
  if (word >= stride) return;
  const u8* first = pixels + 64 * word * rows + line;
  int count = min(width - 64 * word, 64ll);
  u64 bits = 0;
#pragma unroll 16
  for (int bit = 0; bit < count; bit++) bits |= (first[bit * rows] ? 1ull : 0) << bit;
  i64 y = line / images, image = line - y * images;
  words[(image * height + y) * stride + word] = bits;
}

__device__ __forceinline__ u32 spread_4(u32 bits) { return (bits & 15) * 0x00204081 & 0x01010101; }

// One thread for each 16 bytes of the output, which must be aligned. They may span several rows.
extern "C" __global__ void unpack(const u32* __restrict__ halves, i64 rows, i64 width,
                                  u8* __restrict__ pixels) {
  i64 first = 16 * thread_index(), stride = 2 * words_in_row(width);
  if (first >= rows * width) return;
  int count = min(rows * width - first, 16ll);
  i64 row = rows == 1 ? 0 : first / width, column = first - row * width;

  u32 bits = 0;
#pragma unroll 1
  for (int taken = 0; taken < count;) {
    // The padding is zero, so bits from past the row's end do no harm.
    bits |= halves[row * stride + (column >> 5)] >> (column & 31) << taken;
    int step = min(32 - (column & 31), width - column);
    taken += step;
    column += step;
    if (column == width) row++, column = 0;
  }

  if (count == 16) {
    *(uint4*)(pixels + first) =
        make_uint4(spread_4(bits), spread_4(bits >> 4), spread_4(bits >> 8), spread_4(bits >> 12));
  } else {
#pragma unroll 1
    for (int i = 0; i < count; i++) pixels[first + i] = bits >> i & 1;
  }
}
