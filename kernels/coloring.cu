// Coloring method: outside[t + 1] = dilate(outside[t]) AND background, for up to 32 steps a launch.
//
// A block advances a tile of 256 rows by 8 halves (32-bit words). A thread keeps one row in
// registers, and meets its neighbours in shared memory. Each step spoils one more pixel at the
// tile's rim, so a halo of 32 pixels on every side is computed and thrown away.
//
// Tiles may straddle images: an image's border is outside from step 0, so nothing that leaks in
// from the next image is new. `has_corners` is 1 for images whose background is 8-connected.
#include "bits.cuh"

constexpr int TILE_ROWS = 256, TILE_HALVES = 8, HALO_ROWS = 32;

extern "C" __global__ void __launch_bounds__(TILE_ROWS)
    color(const u32* __restrict__ background, const u32* __restrict__ before, i64 rows, i64 height,
          i64 width, const u8* __restrict__ has_corners, i64 tiles_across, i64 steps,
          u32* __restrict__ after, u32* changed) {
  // Two copies, so that one barrier a step is enough.
  __shared__ u32 shared[2][TILE_HALVES][TILE_ROWS];

  int t = threadIdx.x;
  i64 stride = 2 * words_in_row(width);
  i64 row = blockIdx.x / tiles_across * (TILE_ROWS - 2 * HALO_ROWS) - HALO_ROWS + t;
  i64 first_half = blockIdx.x % tiles_across * (TILE_HALVES - 2) - 1;
  bool in_batch = row >= 0 && row < rows;
  u32 corners = in_batch && has_corners[row / height] ? ~0u : 0;

  u32 open[TILE_HALVES], outside[TILE_HALVES];
#pragma unroll
  for (int i = 0; i < TILE_HALVES; i++) {
    bool present = in_batch && first_half + i >= 0 && first_half + i < stride;
    open[i] = present ? background[row * stride + first_half + i] : 0;
    outside[i] = present ? before[row * stride + first_half + i] : 0;
  }

  u32 grew = 1, ever_grew = 0;
  for (int step = 0; step < steps; step++) {
    auto& tile = shared[step % 2];
#pragma unroll
    for (int i = 0; i < TILE_HALVES; i++) tile[i][t] = outside[i];
    if (!__syncthreads_or(grew != 0)) break;

    u32 vertical[TILE_HALVES], sideways[TILE_HALVES + 2] = {};
#pragma unroll
    for (int i = 0; i < TILE_HALVES; i++) {
      vertical[i] = tile[i][max(t - 1, 0)] | tile[i][min(t + 1, TILE_ROWS - 1)];
      sideways[i + 1] = outside[i] | (vertical[i] & corners);
    }
    grew = 0;
#pragma unroll
    for (int i = 0; i < TILE_HALVES; i++) {
      u32 reached = vertical[i] | __funnelshift_l(sideways[i], sideways[i + 1], 1) |
                    __funnelshift_r(sideways[i + 1], sideways[i + 2], 1);
      u32 fresh = reached & open[i] & ~outside[i];
      outside[i] |= fresh;
      grew |= fresh;
    }
    ever_grew |= grew;
  }

  if (row >= rows || t < HALO_ROWS || t >= TILE_ROWS - HALO_ROWS) return;
#pragma unroll
  for (int i = 1; i < TILE_HALVES - 1; i++) {
    if (first_half + i < stride) after[row * stride + first_half + i] = outside[i];
  }
  if (ever_grew && !racy_load((volatile u32*)changed)) atomicOr(changed, 1u);
}
