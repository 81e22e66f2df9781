// Undo PNG's row filters, one block of one warp a file. An unknown filter sets LEVELS to 0.
//
// A byte depends on those to its left and above. So each lane takes a row, 16 bytes at a time, one
// step behind the lane above, which hands its bytes down. Lane 0 reads what lane 31 has stored.
#include "png.cuh"

__device__ __forceinline__ u32 add_bytes(u32 a, u32 b) {
  return ((a & 0x7f7f7f7f) + (b & 0x7f7f7f7f)) ^ ((a ^ b) & 0x80808080);
}

// Whichever is nearest to left + up - corner.
__device__ __forceinline__ int paeth(int left, int up, int corner) {
  int lower = min(left, up), higher = max(left, up), pivot = 3 * corner - up - left;
  return pivot <= lower ? higher : pivot >= higher ? lower : corner;
}

__device__ __forceinline__ uint4 from_lane_above(uint4 v) {
  v.x = __shfl_up_sync(ALL_LANES, v.x, 1);
  v.y = __shfl_up_sync(ALL_LANES, v.y, 1);
  v.z = __shfl_up_sync(ALL_LANES, v.z, 1);
  v.w = __shfl_up_sync(ALL_LANES, v.w, 1);
  return v;
}

// One lane's way along its row, four bytes at a time.
struct Row {
  // The bits of a pixel, or 8 if it has fewer.
  int step;
  int filter = 0;
  // The last eight bytes of this row and of the one above, the latest in the top byte.
  u64 behind = 0, behind_above = 0;

  // `left` starts with the bytes that are already known, and gains the rest on the way.
  template <int FILTER>
  __device__ __forceinline__ u32 undo_bytes(u32 stored, u32 left, u32 above, u32 corner) const {
    u32 word = 0;
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) {
      int a = left >> shift & 255, b = above >> shift & 255, c = corner >> shift & 255;
      u32 byte = ((stored >> shift) + (FILTER == PAETH ? paeth(a, b, c) : (a + b) / 2)) & 255;
      word |= byte << shift;
      left |= (u32)((u64)word << min(step, 32));
    }
    return word;
  }

  __device__ __forceinline__ u32 undo(u32 stored, u32 above) {
    u32 word, left = behind >> (64 - step), corner = behind_above >> (64 - step);
    if (step < 32) corner |= above << step;
    // Below a flat stretch Paeth predicts the left pixel, as Sub does.
    if (filter == PAETH && above != corner) {
      word = undo_bytes<PAETH>(stored, left, above, corner);
    } else if (filter == AVERAGE) {
      word = undo_bytes<AVERAGE>(stored, left, above, corner);
    } else {
      bool from_left = filter == SUB || filter == PAETH;
      word = add_bytes(stored, from_left ? left : filter == UP ? above : 0);
      if (from_left && step < 32) word = add_bytes(word, word << step);
      if (from_left && step == 8) word = add_bytes(word, word << 16);
    }
    behind = behind >> 32 | (u64)word << 32;
    behind_above = behind_above >> 32 | (u64)above << 32;
    return word;
  }
};

// What a lane needs for one step. It is loaded a step early, so that nothing waits for it.
struct Loaded {
  bool active;
  int row, column, filter;
  u32 skew;
  uint4 low, high, top;

  // The 16 bytes that start `skew` bytes into `low`.
  __device__ __forceinline__ uint4 stored() const {
    u32 a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
    if (skew & 8) a = c, b = d, c = e, d = f, e = high.z, f = high.w;
    if (skew & 4) a = b, b = c, c = d, d = e, e = f;
    return make_uint4(__funnelshift_r(a, b, 8 * skew), __funnelshift_r(b, c, 8 * skew),
                      __funnelshift_r(c, d, 8 * skew), __funnelshift_r(d, e, 8 * skew));
  }
};

// `inflated` has `slot` bytes a file, at least 32 of them spare. In `rows` each row is padded with
// anything to a multiple of 16 bytes. A file has at most 2^30 bytes in either.
extern "C" __global__ void __launch_bounds__(32)
    unfilter(const u8* __restrict__ inflated, i64 slot, i64 height, i64 row_bytes, i64 pixel_bits,
             u8* rows, i64* facts) {
  i64 file = blockIdx.x;
  if (facts[file * FACTS + LEVELS] == 0) return;
  int lane = lane_index(), columns = (row_bytes + 15) / 16;
  const u8* source = inflated + file * slot;
  uint4* target = (uint4*)rows + file * height * columns;
  // A lane starts its next row after this many steps, by when lane 31 is far enough ahead.
  int period = max(columns, 33), last_row = height - 1;
  int steps = last_row / 32 * period + last_row % 32 + columns;

  Row row{(int)max(pixel_bits, 8ll)};
  Loaded next{false, lane, -lane - 1};
  uint4 done = make_uint4(0, 0, 0, 0);
  bool unknown = false;
  for (int step = -1; step < steps; step++) {
    Loaded now = next;
    if (++next.column == period) next.column = 0, next.row += 32;
    next.active = next.column >= 0 && next.column < columns && next.row <= last_row;
    if (next.active) {
      u32 start = next.row * ((u32)row_bytes + 1), at = start + 1 + 16 * next.column;
      next.skew = at % 16;
      next.low = ((const uint4*)source)[at / 16], next.high = ((const uint4*)source)[at / 16 + 1];
      if (next.column == 0) next.filter = source[start];
      if (lane == 0 && next.row) next.top = target[(next.row - 1) * columns + next.column];
    }

    uint4 above = from_lane_above(done);
    if (now.active) {
      if (lane == 0) above = now.top;
      if (now.column == 0) row = Row{row.step, now.filter};
      unknown |= row.filter > PAETH;
      uint4 stored = now.stored();
      done.x = row.undo(stored.x, above.x), done.y = row.undo(stored.y, above.y);
      done.z = row.undo(stored.z, above.z), done.w = row.undo(stored.w, above.w);
      target[now.row * columns + now.column] = done;
    }
    __syncwarp();
  }
  if (__any_sync(ALL_LANES, unknown) && lane == 0) facts[file * FACTS + LEVELS] = 0;
}
