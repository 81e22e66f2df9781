// Which stored pixels are on, and which are void, as packed masks. The table of rules is that of
// gpucurve/backends/png/tables.py.
#include "png_rows.cuh"

constexpr int INVERTED = 0, ON_BOXES = 1, VOID_BOXES = 2, WEIGHTS = 3, BOXES = 6;
constexpr int WEIGHTED = 8, BOX_SIZE = 10;

struct Verdict {
  bool is_on, is_void;
};

struct Rule {
  const i64* numbers;
  bool inverted;
  int on_boxes, boxes;

  __device__ explicit Rule(const i64* numbers)
      : numbers(numbers),
        inverted(numbers[INVERTED]),
        on_boxes(numbers[ON_BOXES]),
        boxes(on_boxes + numbers[VOID_BOXES]) {}

  __device__ __forceinline__ Verdict judge(const StoredRows& rows, u64 pixel) const {
    bool in_on = false, in_void = false;
    u32 first = rows.sample(pixel, 0);
#pragma unroll 1
    for (int number = 0; number < boxes; number++) {
      const i64* box = numbers + BOXES + BOX_SIZE * number;
      bool inside = (first >= (u32)box[0]) & (first <= (u32)box[1]);
      if (rows.channels > 1) {
        i64 weighted = first * numbers[WEIGHTS];
#pragma unroll
        for (int channel = 1; channel < 4; channel++) {
          u32 sample = rows.sample(pixel, channel);
          inside &= (sample >= (u32)box[2 * channel]) & (sample <= (u32)box[2 * channel + 1]);
          if (channel < 3) weighted += sample * numbers[WEIGHTS + channel];
        }
        inside &= (weighted >= box[WEIGHTED]) & (weighted <= box[WEIGHTED + 1]);
      }
      in_on |= inside && number < on_boxes;
      in_void |= inside && number >= on_boxes;
    }
    return {in_on != inverted && !in_void, in_void};
  }
};

// A thread makes a 32-bit half of a word at a time, padding included. Each file has `blocks_each`
// blocks of whole warps. `voids` is written only if `has_void`.
extern "C" __global__ void __launch_bounds__(256)
    apply_rules(const u8* __restrict__ all_rows, i64 width, i64 height, i64 depth, i64 channels,
                const i64* __restrict__ table, i64 blocks_each, i64 has_void, u32* ons,
                u32* voids) {
  u32 file = blockIdx.x / (u32)blocks_each, block = blockIdx.x % (u32)blocks_each;
  StoredRows rows(all_rows, file, width, height, depth, channels);
  Rule rule(table + table[file]);
  // A blank's pixels are never read: a file that is not sound has none.
  bool blank = rule.boxes == 0 && !rule.inverted;

  u32 columns = 2 * words_in_row(width), halves = height * columns;
  u32 index = block * blockDim.x + threadIdx.x;
  for (; index - lane_index() < halves; index += (u32)blocks_each * blockDim.x) {
    Piece piece = {0, 0};
    if (index < halves && !blank) piece = rows.piece(index / columns, index % columns);
    u32 on = 0, is_void = 0;
    bool flat = rows.is_flat(piece);
    if (flat) {
      Verdict verdict = rule.judge(rows, rows.pixel(piece.at, 0));
      on = verdict.is_on ? ~0u : 0, is_void = verdict.is_void ? ~0u : 0;
    }
    rows.share_out(piece, flat, [&](int owner, bool exists, u64 pixel) {
      Verdict verdict = rule.judge(rows, pixel);
      u32 on_bits = __ballot_sync(ALL_LANES, exists && verdict.is_on);
      u32 void_bits = has_void ? __ballot_sync(ALL_LANES, exists && verdict.is_void) : 0;
      if (lane_index() == owner) on = on_bits, is_void = void_bits;
    });
    if (index < halves) {
      ons[(i64)file * halves + index] = on;
      if (has_void) voids[(i64)file * halves + index] = is_void;
    }
  }
}
