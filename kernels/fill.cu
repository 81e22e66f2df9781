// Fill: union-find over the row runs of the background, with node 0 as the outside. It is
// components.cu fused for one question, and never lists the runs.
//
//   number_runs   gives each run a node, and hangs it under the run above its first pixel
//   join_runs     unites the runs that touch in any other way, and those at the border with 0
//   paint_holes   sets the runs whose root is not 0
//
// Two runs in adjacent rows touch when one starts within the other's reach: its own pixels, and
// one more on the right where the background is 8-connected, which is where the curve is not.
//
//   above   # . . . # . . #      The run below starts within reach of the first run above, which
//   here    # # . . . . # #      becomes its parent. The second run above starts within its reach.
//
// A row owns (width + 1) / 2 nodes, so nothing needs a scan over the batch or a host sync. A
// parent is never larger than its child.
#include "forest.cuh"

constexpr u32 OUTSIDE = 0;
constexpr int BLOCK = 256, MOST_RUNS_IN_WORD = 32;

// The background runs in one word of a row.
struct Runs {
  u64 open = 0, starts = 0, reach = 0;
  u32 first = 0;  // The node of the first run that starts here.

  Runs() = default;
  __device__ Runs(const u64* __restrict__ curve, i64 at, i64 word, i64 width, bool corners) {
    open = ~curve[at] & low_bits(width - 64 * word);
    u64 shifted = open << 1 | (word ? ~curve[at - 1] >> 63 : 0);
    starts = open & ~shifted;
    reach = corners ? open | shifted : open;
  }

  // The last run to start at or before `bit`, which may have started in an earlier word.
  __device__ u32 node_at(u64 bit) const { return first - 1 + __popcll(starts & (bit | (bit - 1))); }

  // Where each run enters this word.
  __device__ u64 heads() const { return open & ~(open << 1); }

  // Adding a head carries through its run, and clears it.
  __device__ u64 pixels_from(u64 head) const { return open & ~(open + head); }
};

extern "C" __global__ void number_runs(const u64* __restrict__ curve, i64 rows, i64 height,
                                       i64 width, i64 log2_team, u32* __restrict__ first_run,
                                       u32* __restrict__ parent,
                                       const u8* __restrict__ curve_corners) {
  // Nodes go out through shared memory. Written a lane at a time, they take four times as long.
  __shared__ u32 staged[BLOCK * MOST_RUNS_IN_WORD];
  RowTeam team(log2_team);
  u32* team_staged = staged + (threadIdx.x - team.rank) * MOST_RUNS_IN_WORD;
  i64 stride = words_in_row(width), image = team.row / height, y = team.row - image * height;
  bool border_row = y == 0 || y == height - 1;
  u32 row_nodes = (width + 1) / 2, next = 1 + team.row * row_nodes, next_above = next - row_nodes;

  for (i64 word = team.rank; word - team.rank < stride; word += team.size) {
    bool active = team.row < rows && word < stride;
    i64 at = team.row * stride + word;
    Runs here, above;
    if (active) here = Runs(curve, at, word, width, false);
    if (active && y) above = Runs(curve, at - stride, word, width, !curve_corners[image]);

    // One scan numbers both rows: a team's total fits in 16 bits.
    u32 total = 0;
    u32 before = team.sum_before(__popcll(here.starts) | __popcll(above.starts) << 16, total);
    here.first = next + (before & 0xffff), above.first = next_above + (before >> 16);
    if (active) first_run[at] = here.first;

    u32 node = here.first;
    for (u64 starts = here.starts; starts; starts &= starts - 1, node++) {
      u64 bit = lowest_bit(starts);
      bool outside = border_row || (word == 0 && bit == 1);
      team_staged[node - next] = outside ? OUTSIDE : above.reach & bit ? above.node_at(bit) : node;
    }
    __syncwarp();
    for (u32 i = team.rank; i < (total & 0xffff); i += team.size) parent[next + i] = team_staged[i];
    __syncwarp();
    next += total & 0xffff, next_above += total >> 16;
  }
}

// A thread's word, where a block takes a tall tile, 1, 2 or 4 words wide. Paths mostly lead
// upwards, so they stay in the block's cache.
struct Place {
  i64 stride, row, word, at;
  bool active;

  __device__ Place(i64 rows, i64 width, i64 log2_tile) : stride(words_in_row(width)) {
    u32 tile = 1 << log2_tile, across = (stride + tile - 1) >> log2_tile, band = blockIdx.x / across;
    row = ((i64)band * BLOCK + threadIdx.x) >> log2_tile;
    word = (blockIdx.x - band * across) * tile + (threadIdx.x & (tile - 1));
    at = row * stride + word;
    active = row < rows && word < stride;
  }
};

extern "C" __global__ void join_runs(const u64* __restrict__ curve, i64 rows, i64 height, i64 width,
                                     i64 log2_tile, const u32* __restrict__ first_run, u32* parent,
                                     const u8* __restrict__ curve_corners) {
  auto [stride, row, word, at, active] = Place(rows, width, log2_tile);
  i64 image = row / height, y = row - image * height;
  if (!active || y == 0) return;
  Runs here(curve, at, word, width, !curve_corners[image]);
  Runs above(curve, at - stride, word, width, !curve_corners[image]);
  u64 contacts = above.starts & here.reach & ~here.starts;
  // The bottom row was hung under the outside, not under the row above.
  if (y == height - 1) contacts |= here.starts & above.reach;
  u64 at_right_border = word == stride - 1 ? here.open & 1ull << ((width - 1) & 63) : 0;
  if (!contacts && !at_right_border) return;

  here.first = first_run[at], above.first = first_run[at - stride];
  if (at_right_border) unite(parent, here.node_at(at_right_border), OUTSIDE);
  for (; contacts; contacts &= contacts - 1) {
    u64 bit = lowest_bit(contacts);
    unite(parent, here.node_at(bit), above.node_at(bit));
  }
}

extern "C" __global__ void paint_holes(const u64* __restrict__ curve, i64 rows, i64 height,
                                       i64 width, i64 log2_tile, const u32* __restrict__ first_run,
                                       u32* parent, u64* __restrict__ filled) {
  Place place(rows, width, log2_tile);
  if (!place.active) return;
  Runs runs(curve, place.at, place.word, width, false);
  runs.first = first_run[place.at];
  u64 word = curve[place.at], heads = runs.heads();
  for (u32 node = runs.node_at(lowest_bit(heads)); heads; heads &= heads - 1, node++) {
    if (find(parent, node) != OUTSIDE) word |= runs.pixels_from(lowest_bit(heads));
  }
  filled[place.at] = word;
}

// A hole is a root other than the outside. `holes` starts at zero.
extern "C" __global__ void count_holes(const u64* __restrict__ curve, i64 rows, i64 height,
                                       i64 width, i64 log2_tile, const u32* __restrict__ first_run,
                                       const u32* __restrict__ parent, u64* holes) {
  Place place(rows, width, log2_tile);
  if (!place.active) return;
  u32 first = first_run[place.at], roots = 0;
  int count = __popcll(Runs(curve, place.at, place.word, width, false).starts);
  for (int i = 0; i < count; i++) roots += parent[first + i] == first + i ? 1 : 0;
  if (roots) atomicAdd(&holes[place.row / height], (u64)roots);
}
