// Label maps, whose pixels are whole numbers of 1, 2, 4 or 8 bytes.
//
//   count_labels, list_labels   the longest runs of one non-zero value, either side of a scan
//   find_gaps                   what lies between the runs of a row, and whether it leaks
//   stake_claims, pay_claims    give each empty pixel to the first of the runs that cover it
#include "runs.cuh"

typedef unsigned short u16;

__device__ __forceinline__ u64 item(const u8* items, i64 item_bytes, i64 at) {
  if (item_bytes == 1) return items[at];
  if (item_bytes == 2) return ((const u16*)items)[at];
  if (item_bytes == 4) return ((const u32*)items)[at];
  return ((const u64*)items)[at];
}

__device__ __forceinline__ void set_item(u8* items, i64 item_bytes, i64 at, u64 value) {
  if (item_bytes == 1) items[at] = value;
  if (item_bytes == 2) ((u16*)items)[at] = value;
  if (item_bytes == 4) ((u32*)items)[at] = value;
  if (item_bytes == 8) ((u64*)items)[at] = value;
}

// A thread for each pixel. Each warp counts the runs that start in its 32.
extern "C" __global__ void count_labels(const u8* __restrict__ pixels, i64 item_bytes, i64 count,
                                        i64 width, i64* __restrict__ counts) {
  i64 at = thread_index();
  u64 value = at < count ? item(pixels, item_bytes, at) : 0;
  bool starts = value && (at % width == 0 || item(pixels, item_bytes, at - 1) != value);
  u32 lanes = __ballot_sync(ALL_LANES, starts);
  if (lane_index() == 0 && at < count) counts[at / 32] = __popc(lanes);
}

// `upto` is the inclusive scan of `counts`.
extern "C" __global__ void list_labels(const u8* __restrict__ pixels, i64 item_bytes, i64 count,
                                       i64 depth, i64 height, i64 width,
                                       const i64* __restrict__ upto, i64* __restrict__ bounds,
                                       u8* __restrict__ values) {
  i64 at = thread_index(), row = at / width, x = at - row * width;
  u64 value = at < count ? item(pixels, item_bytes, at) : 0;
  bool starts = value && (x == 0 || item(pixels, item_bytes, at - 1) != value);
  bool ends = value && (x == width - 1 || item(pixels, item_bytes, at + 1) != value);
  u64 lanes = __ballot_sync(ALL_LANES, starts);
  if (!starts && !ends) return;
  i64 run = upto[at / 32] - __popcll(lanes >> (lane_index() + 1)) - 1;
  i64 position = Grid(depth, height, width).start_of_row(row) + x;
  if (starts) bounds[2 * run] = position, set_item(values, item_bytes, run, value);
  if (ends) bounds[2 * run + 1] = position + 1;
}

// For each run: 0 if it is the last of its row, and else 1 for the gap after it. That is 2 if the
// gap touches a pixel that lies before the first run of its row, or after the last. `kinds` starts
// at zero. `rows` and `corners` are those of the gaps.
extern "C" __global__ void find_gaps(RUNS, i64 rows, const u8* __restrict__ corners,
                                     u8* __restrict__ kinds) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run + 1 < *used; run += thread_count()) {
    i64 start = bounds[2 * run + 1], end = bounds[2 * run + 2], origin = start - grid.x(start);
    if (end - grid.x(end) != origin) continue;
    int slack = corners[grid.image(start)] ? 1 : 0;
    bool leaks = false;
    for (int side = 0; side < rows; side++) {
      for (int way = -1; way <= 1; way += 2) {
        i64 step = way * grid.step(side), z = grid.z(start) + (side ? way : 0);
        if (leaks || z < 0 || z >= depth) continue;
        i64 first = first_ending_after(bounds, *used, origin + step);
        i64 last = first_ending_after(bounds, *used, end + slack + step - 1);
        leaks = last == *used || bounds[2 * last + 1] > origin + step + width ||
                bounds[2 * first] > start - slack + step;
      }
    }
    kinds[run] = leaks ? 2 : 1;
  }
}

// A warp takes each run whose owner has a value, and calls visit(owner, index) for its pixels.
template <class Visit>
__device__ __forceinline__ void for_claimed(const i64* bounds, i64 used, Grid grid,
                                            const int* owners, i64 item_bytes, const u8* values,
                                            Visit visit) {
  for (i64 run = thread_index() / 32; run < used; run += thread_count() / 32) {
    if (!item(values, item_bytes, owners[run])) continue;
    i64 start = bounds[2 * run], first = grid.row(start) * grid.width + grid.x(start);
    for (i64 i = lane_index(); i < bounds[2 * run + 1] - start; i += 32) {
      visit(owners[run], first + i);
    }
  }
}

// The runs may overlap. `best` starts above every rank, and ends as each empty pixel's least.
extern "C" __global__ void stake_claims(RUNS, const int* __restrict__ owners,
                                        const i64* __restrict__ ranks, i64 item_bytes,
                                        const u8* __restrict__ values,
                                        const u8* __restrict__ pixels, u32* best) {
  Grid grid(depth, height, width);
  for_claimed(bounds, *used, grid, owners, item_bytes, values, [&](int owner, i64 at) {
    if (!item(pixels, item_bytes, at)) atomicMin(&best[at], (u32)ranks[owner]);
  });
}

// `won` starts at zero, and ends as 1 for each owner that got a pixel.
extern "C" __global__ void pay_claims(RUNS, const int* __restrict__ owners,
                                      const i64* __restrict__ ranks, i64 item_bytes,
                                      const u8* __restrict__ values, u8* __restrict__ pixels,
                                      const u32* __restrict__ best, int* won) {
  Grid grid(depth, height, width);
  for_claimed(bounds, *used, grid, owners, item_bytes, values, [&](int owner, i64 at) {
    if (best[at] != ranks[owner]) return;
    set_item(pixels, item_bytes, at, item(values, item_bytes, owner));
    if (!racy_load(&won[owner])) atomicOr(&won[owner], 1);
  });
}
