// What each file's pixels show, one block a file: its facts, and its histogram of 256 bins. A first
// pass looks for a third tone, and only a file that has one gets the second.
#include "png_rows.cuh"

// Calls `count(pixel, times)` in some thread for all the pixels, until a warp has `seen_enough`.
template <class Count>
__device__ __forceinline__ void visit_pixels(const StoredRows& rows, u32 height,
                                             const bool& seen_enough, Count count) {
  u32 columns = (rows.width + 31) / 32, pieces = height * columns;
  for (u32 index = threadIdx.x; index - lane_index() < pieces; index += blockDim.x) {
    Piece piece = index < pieces ? rows.piece(index / columns, index % columns) : Piece{0, 0};
    bool flat = rows.is_flat(piece);
    if (flat) count(rows.pixel(piece.at, 0), 32);
    rows.share_out(piece, flat, [&](int, bool exists, u64 pixel) {
      if (exists) count(pixel, 1);
    });
    if (__any_sync(ALL_LANES, seen_enough)) return;
  }
}

// One thread's share of the second pass. It counts a stretch of equal pixels when that ends.
struct Tally {
  u64 pixel;
  u32 times = 0;
  bool coloured = false;
  u32 lowest[4] = {~0u, ~0u, ~0u, ~0u}, highest[4] = {};

  __device__ __forceinline__ void settle(const StoredRows& rows, u32* bins) {
    u32 brightest = pixel;
    if (rows.pixel_bits <= 8) {
      lowest[0] = min(lowest[0], brightest), highest[0] = max(highest[0], brightest);
    } else {
      u32 samples[4];
#pragma unroll
      for (int channel = 0; channel < 4; channel++) {
        samples[channel] = rows.sample(pixel, channel);
        lowest[channel] = min(lowest[channel], samples[channel]);
        highest[channel] = max(highest[channel], samples[channel]);
      }
      brightest = samples[0];
      if (rows.channels >= 3) {
        brightest = max(brightest, max(samples[1], samples[2]));
        coloured |= samples[0] != samples[1] || samples[0] != samples[2];
      }
      brightest >>= rows.depth - 8;
    }
    atomicAdd(&bins[brightest], times);
  }
};

// Blocks have whole warps. Files whose LEVELS is 0 keep their facts, and get an empty histogram.
extern "C" __global__ void __launch_bounds__(256)
    census(const u8* __restrict__ all_rows, i64 width, i64 height, i64 depth, i64 channels,
           i64* all_facts, i64* __restrict__ histograms) {
  __shared__ u64 shared_other;
  __shared__ u32 bins[256], lowest[4], highest[4];
  i64 file = blockIdx.x;
  i64 *facts = all_facts + file * FACTS, *histogram = histograms + file * 256;
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) bins[bin] = histogram[bin] = 0;
  if (facts[LEVELS] == 0) return;

  StoredRows rows(all_rows, file, width, height, depth, channels);
  u64 first = rows.pixel(0, 0), other = first;
  if (threadIdx.x == 0) shared_other = first;
  if (threadIdx.x < 4) lowest[threadIdx.x] = ~0u, highest[threadIdx.x] = 0;
  __syncthreads();

  bool third = false;
  visit_pixels(rows, height, third, [&](u64 pixel, u32) {
    if (other == first) other = pixel;
    third |= pixel != first && pixel != other;
  });
  if (other != first) {
    u64 earlier = atomicCAS(&shared_other, first, other);
    third |= earlier != first && earlier != other;
  }
  if (!__syncthreads_or(third)) {
    if (threadIdx.x == 0) {
      facts[LEVELS] = shared_other == first ? 1 : 2;
      facts[FIRST] = first, facts[OTHER] = shared_other;
    }
    return;
  }

  Tally tally{first};
  visit_pixels(rows, height, false, [&](u64 pixel, u32 times) {
    if (pixel != tally.pixel) {
      tally.settle(rows, bins);
      tally.pixel = pixel, tally.times = 0;
    }
    tally.times += times;
  });
  tally.settle(rows, bins);
#pragma unroll
  for (int channel = 0; channel < 4; channel++) {
    if (channel < channels) {
      atomicMin(&lowest[channel], tally.lowest[channel]);
      atomicMax(&highest[channel], tally.highest[channel]);
    }
  }
  bool coloured = __syncthreads_or(tally.coloured);

  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) histogram[bin] = bins[bin];
  if (threadIdx.x < channels) {
    facts[LOWEST + threadIdx.x] = lowest[threadIdx.x];
    facts[HIGHEST + threadIdx.x] = highest[threadIdx.x];
  }
  if (threadIdx.x == 0) {
    facts[LEVELS] = 3, facts[COLOURED] = coloured;
    facts[FIRST] = facts[OTHER] = first;
  }
}
