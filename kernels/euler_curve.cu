// For each level of each image or volume: how many pixels have it, and how much they change the
// Euler number when they come on. Summed from the top, these give both at every threshold.
//
// A side, edge or corner comes on with the highest of the pixels that share it (8, 26), or with
// the lowest (4, 6). That pixel *leads* the others, and the earlier pixel wins a tie. A pixel's
// change is 1, less the sides, plus the edges, less the corners where it leads. At 26 it is
// negated. The outside has level 0, so the changes of level 0 mean nothing.
#include "bits.cuh"

// With more levels than this, the threads add straight to global memory.
constexpr int SHARED_LEVELS = 2048;

// 1 if the pixel at the window's centre leads that one. Levels are flipped where the lowest leads.
__device__ __forceinline__ int leads(const u32 (&window)[3][3][3], int z, int y, int x) {
  u32 centre = window[1][1][1], other = window[z][y][x];
  return 9 * z + 3 * y + x < 13 ? centre > other : centre >= other;
}

// The change from the cells that the centre shares with slice z, or for z = 1 with no other slice.
__device__ __forceinline__ int change_in_slice(const u32 (&window)[3][3][3], int z) {
  int change = 1;
#pragma unroll
  for (int side = 0; side < 3; side += 2) {
    int across = leads(window, 1, 1, side) & leads(window, z, 1, side);
    int along = leads(window, 1, side, 1) & leads(window, z, side, 1);
    change -= across + along;
#pragma unroll
    for (int x = 0; x < 3; x += 2) {
      change += along & leads(window, 1, 1, x) & leads(window, z, 1, x) &
                leads(window, 1, side, x) & leads(window, z, side, x);
    }
  }
  return leads(window, z, 1, 1) ? change : 0;
}

// A thread walks down one column of a strip of rows. A block stays within one image or volume.
// `sums` is (images, level_count, 2) zeros.
template <bool is_volume, typename Level>
__device__ __forceinline__ void sum_levels(const Level* __restrict__ levels, i64 depth, i64 height,
                                           i64 width, i64 strip_rows, i64 blocks_per_image,
                                           i64 corners, i64 level_count, u64* __restrict__ sums,
                                           int* shared) {
  bool is_shared = level_count <= SHARED_LEVELS;
  int shared_count = is_shared ? 2 * level_count : 0;
  for (int i = threadIdx.x; i < shared_count; i += blockDim.x) shared[i] = 0;
  __syncthreads();

  i64 image = blockIdx.x / blocks_per_image, strips = (height + strip_rows - 1) / strip_rows;
  i64 index = blockIdx.x % blocks_per_image * blockDim.x + threadIdx.x;
  i64 x = index % width, top = index / width % strips * strip_rows, z = index / width / strips;
  sums += image * level_count * 2;
  levels += image * depth * height * width;
  u32 flip = corners ? 0 : ~0u;

  // Flat stretches are added once, since all threads would otherwise queue for one counter.
  u32 level = 0;
  int area = 0, change = 0;
  auto flush = [&] {
    if (is_volume && corners) change = -change;
    if (is_shared) {
      atomicAdd(&shared[2 * level], area);
      if (change) atomicAdd(&shared[2 * level + 1], change);
    } else {
      atomicAdd(&sums[2ll * level], (u64)area);
      if (change) atomicAdd(&sums[2ll * level + 1], (u64)(i64)change);
    }
    area = change = 0;
  };

  if (z < depth) {
    u32 window[3][3][3] = {};
    i64 bottom = min(top + strip_rows, height);
    for (i64 below = top - 1; below <= bottom; below++) {
#pragma unroll
      for (int layer = is_volume ? 0 : 1; layer < (is_volume ? 3 : 2); layer++) {
        i64 slice = z + layer - 1, at = (slice * height + below) * width + x;
        bool has_row = slice >= 0 && slice < depth && below >= 0 && below < height;
#pragma unroll
        for (int column = 0; column < 3; column++) {
          bool is_inside = has_row && x + column > 0 && x + column <= width;
          window[layer][0][column] = window[layer][1][column];
          window[layer][1][column] = window[layer][2][column];
          window[layer][2][column] = (is_inside ? levels[at + column - 1] : 0) ^ flip;
        }
      }
      if (below <= top) continue;
      if (area && (window[1][1][1] ^ flip) != level) flush();
      level = window[1][1][1] ^ flip;
      area++;
      change += change_in_slice(window, 1);
      if (is_volume) change -= change_in_slice(window, 0) + change_in_slice(window, 2);
    }
    flush();
  }

  __syncthreads();
  for (int i = threadIdx.x; i < shared_count; i += blockDim.x) {
    if (shared[i]) atomicAdd(&sums[i], (u64)(i64)shared[i]);
  }
}

// `size` is that of a level, in bytes.
template <bool is_volume, typename... Rest>
__device__ __forceinline__ void sum_any(const u8* levels, i64 size, Rest... rest) {
  if (size == 1) sum_levels<is_volume>(levels, rest...);
  if (size == 2) sum_levels<is_volume>((const unsigned short*)levels, rest...);
  if (size == 4) sum_levels<is_volume>((const u32*)levels, rest...);
}

extern "C" __global__ void sum_images(const u8* levels, i64 size, i64 depth, i64 height, i64 width,
                                      i64 strip_rows, i64 blocks_per_image, i64 corners,
                                      i64 level_count, u64* sums) {
  __shared__ int shared[2 * SHARED_LEVELS];
  sum_any<false>(levels, size, depth, height, width, strip_rows, blocks_per_image, corners,
                 level_count, sums, shared);
}

extern "C" __global__ void sum_volumes(const u8* levels, i64 size, i64 depth, i64 height, i64 width,
                                       i64 strip_rows, i64 blocks_per_image, i64 corners,
                                       i64 level_count, u64* sums) {
  __shared__ int shared[2 * SHARED_LEVELS];
  sum_any<true>(levels, size, depth, height, width, strip_rows, blocks_per_image, corners,
                level_count, sums, shared);
}
