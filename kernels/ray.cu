// Ray method: a pixel is inside when a ray along its row meets an odd number of vertical edges.
//
//   row m     . # . . # .      edges = row m AND row m + 1
//   row m+1   . # . . # .      inside = prefix XOR of edges
//
// That holds only for digital Jordan curves, so the same pass tests for them: each pixel has
// exactly two edge neighbours, and no 2x2 block is full. Such curves cross a row an even number
// of times, so a ray to the left gives the same parity as the paper's ray to the right.
//
// `first_fault` starts at all ones, and receives y * width + x of each image's first bad pixel.
#include "bits.cuh"

__device__ __forceinline__ u64 prefix_xor(u64 word) {
#pragma unroll
  for (int distance = 1; distance < 64; distance *= 2) word ^= word << distance;
  return word;
}

template <bool sweep>
__device__ __forceinline__ void scan_row(const u64* __restrict__ curve, i64 rows, i64 height,
                                         i64 width, RowTeam team, u64* first_fault,
                                         u64* __restrict__ filled) {
  i64 stride = words_in_row(width), image = team.row / height, y = team.row - image * height;
  bool has_above = y > 0, has_below = y + 1 < height;
  u32 crossings = 0;

  for (i64 word = team.rank; word - team.rank < stride; word += team.size) {
    bool active = team.row < rows && word < stride;
    i64 at = team.row * stride + word;
    u64 here = active ? curve[at] : 0, down = 0, faults = 0;

    if (here) {
      bool has_next = word + 1 < stride;
      u64 up = has_above ? curve[at - stride] : 0;
      down = has_below ? curve[at + stride] : 0;
      u64 left = here << 1 | (word ? curve[at - 1] >> 63 : 0);
      u64 right = here >> 1 | (has_next ? curve[at + 1] << 63 : 0);
      u64 corner = down >> 1 | (has_next && has_below ? curve[at + stride + 1] << 63 : 0);

      u64 turns = (left ^ right) & (up ^ down);
      u64 straight = ~(left ^ right) & ~(up ^ down) & (left ^ up);
      faults = here & (~(turns | straight) | (right & down & corner));
    }

    // A solid shape fails in every word, so only a warp's first fault in each image is reported.
    u32 faulty_lanes = __ballot_sync(ALL_LANES, faults != 0);
    if (faults) {
      int earlier_in_image = min(y * team.size + team.rank, (i64)lane_index());
      u32 earlier = faulty_lanes >> (lane_index() - earlier_in_image) & low_bits(earlier_in_image);
      u64 pixel = y * width + 64 * word + __popcll(lowest_bit(faults) - 1);
      // The value only falls, so a stale one costs no more than a needless atomic.
      u64* first = &first_fault[image];
      if (!earlier && pixel < racy_load(first)) atomicMin(first, pixel);
    }

    if (sweep) {
      u64 inside = prefix_xor(here & down);
      if (team.parity_before(inside >> 63, crossings)) inside = ~inside;
      if (active) filled[at] = (here | inside) & low_bits(width - 64 * word);
    }
  }
}

extern "C" __global__ void ray(const u64* __restrict__ curve, i64 rows, i64 height, i64 width,
                               i64 log2_team, u64* first_fault, u64* __restrict__ filled) {
  scan_row<true>(curve, rows, height, width, RowTeam(log2_team), first_fault, filled);
}

extern "C" __global__ void find_faults(const u64* __restrict__ curve, i64 rows, i64 height,
                                       i64 width, i64 log2_team, u64* first_fault) {
  scan_row<false>(curve, rows, height, width, RowTeam(log2_team), first_fault, nullptr);
}
