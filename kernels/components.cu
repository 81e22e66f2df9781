// Connected components of runs, in images or volumes, with no wait for the host.
//
//   count_bounds, list_bounds   the runs of packed masks, either side of a scan
//   plant, join_runs            union-find over the runs that touch
//   mark_roots, number_runs     each run's component, in the order of first pixels, round a scan
//   paint_bits, paint_values    runs back to pixels, which must start at zero
#include "forest.cuh"
#include "runs.cuh"

// A bit for each pixel that differs from the one on its left.
__device__ __forceinline__ u64 changes_in(const u64* words, i64 at, i64 word) {
  return words[at] ^ (words[at] << 1 | (word ? words[at - 1] >> 63 : 0));
}

extern "C" __global__ void count_bounds(const u64* __restrict__ words, i64 count, i64 stride,
                                        i64* __restrict__ counts) {
  i64 at = thread_index(), word = at % stride;
  if (at >= count) return;
  // A run that fills a row's last word ends just past it.
  counts[at] = __popcll(changes_in(words, at, word)) + (word == stride - 1 ? words[at] >> 63 : 0);
}

// `upto` is the inclusive scan of `counts`.
extern "C" __global__ void list_bounds(const u64* __restrict__ words, i64 count, i64 depth,
                                       i64 height, i64 width, const i64* __restrict__ upto,
                                       i64* __restrict__ bounds) {
  i64 at = thread_index();
  if (at >= count) return;
  i64 next = at ? upto[at - 1] : 0, stop = upto[at];
  if (next == stop) return;
  Grid grid(depth, height, width);
  i64 stride = words_in_row(width), row = at / stride, word = at - row * stride;
  i64 origin = grid.start_of_row(row) + 64 * word;
  // With no change left, this gives 64.
  for (u64 changes = changes_in(words, at, word); next < stop; changes &= changes - 1) {
    bounds[next++] = origin + __popcll(~changes & (changes - 1));
  }
}

// Calls visit(other) for each earlier run that `run` touches, until that returns false.
template <class Visit>
__device__ __forceinline__ void for_touching(const i64* bounds, Grid grid, i64 run, i64 rows,
                                             const u8* corners, i64 has_keys, const i64* keys,
                                             Visit visit) {
  i64 start = bounds[2 * run], end = bounds[2 * run + 1];
  int slack = corners[grid.image(start)] ? 1 : 0;
  for (int side = 0; side < rows; side++) {
    i64 other = first_ending_after(bounds, run, start - grid.step(side) - slack);
    for (; bounds[2 * other] < end - grid.step(side) + slack; other++) {
      if ((!has_keys || keys[other] == keys[run]) && !visit(other)) return;
    }
  }
}

// Hangs each run under the first that it touches, which takes no atomic.
extern "C" __global__ void plant(RUNS, i64 rows, const u8* __restrict__ corners, i64 has_keys,
                                 const i64* __restrict__ keys, u32* __restrict__ parent) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run < *used; run += thread_count()) {
    i64 first = run;
    for_touching(bounds, grid, run, rows, corners, has_keys, keys, [&](i64 other) {
      first = other;
      return false;
    });
    parent[run] = first;
  }
}

extern "C" __global__ void join_runs(RUNS, i64 rows, const u8* __restrict__ corners, i64 has_keys,
                                     const i64* __restrict__ keys, u32* parent) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run < *used; run += thread_count()) {
    bool planted = true;
    for_touching(bounds, grid, run, rows, corners, has_keys, keys, [&](i64 other) {
      if (!planted) unite(parent, run, other);
      planted = false;
      return true;
    });
  }
}

// For each 32 runs, a bit for each root and their number. Both must start at zero.
extern "C" __global__ void mark_roots(RUNS, const u32* __restrict__ parent,
                                      u32* __restrict__ roots, int* __restrict__ counts) {
  for (i64 run = thread_index(); run - lane_index() < *used; run += thread_count()) {
    u32 found = __ballot_sync(ALL_LANES, run < *used && parent[run] == run);
    if (lane_index() == 0) roots[run / 32] = found, counts[run / 32] = __popc(found);
  }
}

// `upto` is the inclusive scan of `counts`.
__device__ __forceinline__ int roots_before(const u32* roots, const int* upto, i64 run) {
  return upto[run / 32] - __popc(roots[run / 32] >> run % 32);
}

// A thread for each image and one more: the index of its first component.
extern "C" __global__ void find_firsts(RUNS, const u32* __restrict__ roots,
                                       const int* __restrict__ upto, i64 images,
                                       i64* __restrict__ firsts) {
  i64 image = thread_index();
  if (image > images) return;
  i64 run = first_ending_after(bounds, *used, image << Grid(depth, height, width).image_shift);
  firsts[image] = roots_before(roots, upto, run);
}

extern "C" __global__ void number_runs(RUNS, const u32* __restrict__ roots,
                                       const int* __restrict__ upto, const i64* __restrict__ firsts,
                                       u32* parent, int* __restrict__ owners,
                                       int* __restrict__ heads, int* __restrict__ ranks) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run < *used; run += thread_count()) {
    u32 root = find(parent, run);
    int part = owners[run] = roots_before(roots, upto, root);
    if (root == run) heads[part] = run, ranks[part] = part - firsts[grid.image(bounds[2 * run])] + 1;
  }
}

extern "C" __global__ void join_pairs(const i64* __restrict__ first, const i64* __restrict__ second,
                                      i64 pairs, u32* parent) {
  if (thread_index() < pairs) unite(parent, first[thread_index()], second[thread_index()]);
}

extern "C" __global__ void find_roots(u32* parent, i64 nodes, i64* __restrict__ roots) {
  if (thread_index() < nodes) roots[thread_index()] = find(parent, thread_index());
}

// The block's total of a number from each thread.
__device__ __forceinline__ int block_sum(int value) {
  __shared__ int of_warp[BLOCK / 32];
  value = warp_sum(value);
  __syncthreads();
  if (lane_index() == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(lane_index() < BLOCK / 32 ? of_warp[lane_index()] : 0);
}

// A block for each image marks its `count` greatest non-zero sizes. The earlier wins a tie.
extern "C" __global__ void largest(const i64* __restrict__ sizes, const i64* __restrict__ firsts,
                                   i64 count, u8* __restrict__ chosen) {
  i64 first = firsts[blockIdx.x], stop = firsts[blockIdx.x + 1];
  // How many are greater than `size`, or equal to it and before `tie`.
  auto ahead_of = [&](i64 size, i64 tie) {
    int found = 0;
    for (i64 part = first + threadIdx.x; part < stop; part += BLOCK) {
      if (sizes[part] > size || (sizes[part] == size && part < tie)) found++;
    }
    return block_sum(found);
  };
  // Find the greatest size that `count` of them reach, and then where its ties run out.
  i64 least = 1, beyond = 2;
  while (ahead_of(beyond, stop) >= count) least = beyond, beyond *= 16;
  while (least + 1 < beyond) {
    i64 middle = (least + beyond) / 2;
    if (ahead_of(middle, stop) >= count) least = middle;
    else beyond = middle;
  }
  i64 tie = ahead_of(least, stop) <= count ? stop : first;
  for (i64 too_far = stop; tie + 1 < too_far;) {
    i64 middle = (tie + too_far) / 2;
    if (ahead_of(least, middle) <= count) tie = middle;
    else too_far = middle;
  }
  for (i64 part = first + threadIdx.x; part < stop; part += BLOCK) {
    chosen[part] = sizes[part] > least || (sizes[part] == least && part < tie);
  }
}

extern "C" __global__ void paint_bits(RUNS, const int* __restrict__ owners,
                                      const u8* __restrict__ chosen, u64* words) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run < *used; run += thread_count()) {
    if (!chosen[owners[run]]) continue;
    i64 start = bounds[2 * run], x = grid.x(start), end = x + bounds[2 * run + 1] - start;
    u64* row = words + grid.row(start) * words_in_row(width);
    for (u64 pixels = ~0ull << x % 64; x < end; x = (x | 63) + 1, pixels = ~0ull) {
      atomicOr(&row[x / 64], pixels & low_bits(end - x / 64 * 64));
    }
  }
}

// A lane paints a short run alone. The whole warp paints a long one, so that the stores coalesce.
template <class T>
__device__ __forceinline__ void paint(const i64* bounds, i64 used, Grid grid, const int* owners,
                                      const T* values, T* pixels) {
  constexpr int SHORT = 8;
  for (i64 run = thread_index(); run - lane_index() < used; run += thread_count()) {
    u64 value = run < used ? values[owners[run]] : 0;
    i64 first = 0, length = 0;
    if (value) {
      i64 start = bounds[2 * run];
      first = grid.row(start) * grid.width + grid.x(start), length = bounds[2 * run + 1] - start;
    }
    if (length <= SHORT) {
      for (int i = 0; i < length; i++) pixels[first + i] = value;
    }
    for (u32 lanes = __ballot_sync(ALL_LANES, length > SHORT); lanes; lanes &= lanes - 1) {
      int lane = __ffs(lanes) - 1;
      i64 from = __shfl_sync(ALL_LANES, first, lane), count = __shfl_sync(ALL_LANES, length, lane);
      T ink = __shfl_sync(ALL_LANES, value, lane);
      for (i64 i = lane_index(); i < count; i += 32) pixels[from + i] = ink;
    }
  }
}

extern "C" __global__ void paint_values(RUNS, const int* __restrict__ owners, i64 item_bytes,
                                        const u8* __restrict__ values, u8* __restrict__ pixels) {
  typedef unsigned short u16;
  Grid grid(depth, height, width);
  if (item_bytes == 1) paint(bounds, *used, grid, owners, values, pixels);
  if (item_bytes == 2) paint(bounds, *used, grid, owners, (const u16*)values, (u16*)pixels);
  if (item_bytes == 4) paint(bounds, *used, grid, owners, (const u32*)values, (u32*)pixels);
  if (item_bytes == 8) paint(bounds, *used, grid, owners, (const u64*)values, (u64*)pixels);
}
