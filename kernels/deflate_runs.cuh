// A mask's rows, under PNG's Up filter, as the symbols of a deflate stream.
//
// That filter leaves zeros, but for the edges. So there are only two kinds of match: a run of one
// byte, and narrow rows of zeros that repeat the row above, filter byte and all.
#pragma once
#include "png.cuh"

struct Mask {
  const u64* words;
  u32 width, height, depth;

  __device__ __forceinline__ u32 row_words() const { return (width + 63) / 64; }
  __device__ __forceinline__ u32 row_bytes() const { return depth == 1 ? (width + 7) / 8 : width; }
  __device__ __forceinline__ u32 stride() const { return 1 + row_bytes(); }
  __device__ __forceinline__ u32 size() const { return height * stride(); }
  // In wider rows runs cost fewer bits.
  __device__ __forceinline__ bool repeats_rows() const { return stride() <= LONGEST_MATCH; }

  // Above the first row are zeros.
  __device__ __forceinline__ u64 word(int row, u32 column) const {
    return row < 0 ? 0 : words[row * row_words() + column];
  }

  __device__ __forceinline__ bool equals_above(int row) const {
    for (u32 column = 0; column < row_words(); column++) {
      if (word(row, column) != word(row - 1, column)) return false;
    }
    return true;
  }
};

// A symbol, and the extra bits that follow it.
struct Symbol {
  u32 symbol, extra_bits, extra;
};

// Lengths and distances are both coded by their leading bits, of which `kept` follow the first.
__device__ __forceinline__ Symbol by_leading_bits(u32 number, int kept) {
  u32 extra_bits = max(31 - __clz(number) - kept, 0);
  return {(extra_bits << kept) + (number >> extra_bits), extra_bits, number % (1u << extra_bits)};
}

__device__ __forceinline__ Symbol length_symbol(u32 length) {
  if (length == LONGEST_MATCH) return {LENGTH_SYMBOLS - 1, 0, 0};
  Symbol coded = by_leading_bits(length - SHORTEST_MATCH, 2);
  coded.symbol += END_OF_BLOCK + 1;
  return coded;
}

// Gives a `Sink` the symbols of some rows, as `literal(byte)` and `match(length, from_above)`. It
// also gets `bytes(byte, count)` for everything in turn, be it a literal or in a match.
template <class Sink>
struct Runs {
  Sink& sink;
  u32 byte = 0, count = 0;

  __device__ __forceinline__ void matches(u32 length, bool from_above) {
    while (length) {
      u32 part = length <= LONGEST_MATCH ? length : min(length - SHORTEST_MATCH, LONGEST_MATCH);
      sink.match(part, from_above);
      length -= part;
    }
  }

  __device__ __forceinline__ void end_run() {
    sink.bytes(byte, count);
    u32 literals = count > SHORTEST_MATCH + 1 ? 1 : count;
#pragma unroll 1
    for (u32 i = 0; i < literals; i++) sink.literal(byte);
    matches(count - literals, false);
    count = 0;
  }

  __device__ __forceinline__ void add(u32 next, u32 times) {
    if (next != byte) end_run();
    byte = next, count += times;
  }

  __device__ __forceinline__ void add_row(const Mask& mask, int row) {
    add(UP, 1);
    u32 word_bytes = 8 * mask.depth;
    for (u32 column = 0; column < mask.row_words(); column++) {
      u64 lower = mask.word(row, column), upper = mask.word(row - 1, column);
      u32 left = min(mask.row_bytes() - column * word_bytes, word_bytes);
      while (left) {
        u32 next = 0, times = left;
        if (u64 changed = lower ^ upper) {
          if (mask.depth == 1) {
            // PNG keeps a byte's first column in its top bit.
            next = ((__brev(lower) >> 24) - (__brev(upper) >> 24)) & 255;
            times = next ? 1 : (__ffsll(changed) - 1) / 8;
          } else {
            u64 alike = !(changed & 1) ? ~changed : changed & (lower & 1 ? lower : upper);
            next = !(changed & 1) ? 0 : lower & 1 ? 255 : 1;
            if (~alike) times = __ffsll(~alike) - 1;
          }
        }
        add(next, times);
        left -= times;
        if (left) {
          u32 pixels = mask.depth == 1 ? 8 * times : times;
          lower >>= pixels, upper >>= pixels;
        }
      }
    }
  }

  __device__ __forceinline__ void add_rows(const Mask& mask, int first, int end) {
    for (int row = first; row < end;) {
      int repeats = 0;
      if (mask.repeats_rows() && row > 0 && mask.equals_above(row - 1)) {
        while (row + repeats < end && mask.equals_above(row + repeats)) repeats++;
      }
      if (repeats * mask.stride() < SHORTEST_MATCH) {
        add_row(mask, row++);
        continue;
      }
      end_run();
      matches(repeats * mask.stride(), true);
      for (; repeats; repeats--, row++) sink.bytes(UP, 1), sink.bytes(0, mask.row_bytes());
    }
    end_run();
  }
};
