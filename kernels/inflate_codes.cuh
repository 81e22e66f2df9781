// Reading a deflate stream's bits and Huffman codes. All lanes of a warp do the same, in step.
#pragma once
#include "png.cuh"

// Reads a batch's joined streams, which start on a 4-byte boundary. Past their end it gives zeros,
// and past a file's end the next file, so callers check `bytes_used` before they trust a result.
struct BitReader {
  const u8* streams;
  i64 size, next_at;
  // `next` is loaded a word early, so that nothing waits for it.
  u32 low, high, next, offset;

  __device__ __forceinline__ u32 load(i64 at) const {
    if (at + 4 <= size) return *(const u32*)(streams + at);
    u32 word = 0;
#pragma unroll 1
    for (int i = 0; at + i < size; i++) word |= streams[at + i] << 8 * i;
    return word;
  }

  __device__ __forceinline__ void seek(i64 byte) {
    next_at = (byte & -4) + 8;
    low = load(next_at - 8), high = load(next_at - 4), next = load(next_at);
    offset = 8 * (byte & 3);
  }

  __device__ __forceinline__ i64 bytes_used() const { return next_at - 8 + (offset + 7) / 8; }

  __device__ __forceinline__ u32 peek() const { return __funnelshift_r(low, high, offset); }

  // At most 32 bits.
  __device__ __forceinline__ void skip(u32 count) {
    offset += count;
    if (offset >= 32) {
      offset -= 32, next_at += 4;
      low = high, high = next, next = load(next_at);
    }
  }

  __device__ __forceinline__ u32 take(u32 count) {
    u32 bits = peek() & ((1u << count) - 1);
    skip(count);
    return bits;
  }
};

enum Alphabet { LENGTHS, DISTANCES, CODE_LENGTHS };

// An entry says what a code means. Bits 0 to 3 are its length, 4 to 7 count the extra bits that
// follow it, and the upper half is the value to which those are added. It is valid only with
// one of these flags. Zero says that no code was found.
constexpr u32 IS_LITERAL = 1 << 8, IS_MATCH = 1 << 9, IS_END = 1 << 10;

template <Alphabet ALPHABET>
__device__ __forceinline__ u32 entry_of(u32 symbol, u32 length) {
  if (ALPHABET == CODE_LENGTHS) return symbol << 16 | IS_LITERAL | length;
  if (ALPHABET == DISTANCES) {
    if (symbol >= DISTANCE_SYMBOLS) return length;
    u32 extra = symbol < 4 ? 0 : symbol / 2 - 1;
    u32 least = symbol < 4 ? symbol : (2 + symbol % 2) << extra;
    return (least + 1) << 16 | IS_MATCH | extra << 4 | length;
  }
  if (symbol < END_OF_BLOCK) return symbol << 16 | IS_LITERAL | length;
  if (symbol == END_OF_BLOCK) return IS_END | length;
  if (symbol >= LENGTH_SYMBOLS) return length;
  if (symbol == LENGTH_SYMBOLS - 1) return LONGEST_MATCH << 16 | IS_MATCH | length;
  u32 rank = symbol - END_OF_BLOCK - 1, extra = rank < 8 ? 0 : rank / 4 - 1;
  u32 least = rank < 8 ? rank : (4 + rank % 4) << extra;
  return (least + SHORTEST_MATCH) << 16 | IS_MATCH | extra << 4 | length;
}

// A canonical Huffman code, in shared memory. Short codes are looked up, and long ones searched.
template <Alphabet ALPHABET, int SYMBOLS, int TABLE_BITS>
struct Code {
  u32 table[1 << TABLE_BITS];
  // For each length: the code space that it and shorter ones take, and the shorter codes.
  u32 limit[LONGEST_CODE + 1];
  u16 shorter[LONGEST_CODE + 1];
  u16 by_length[SYMBOLS];

  __device__ __forceinline__ u32 search(u32 bits, int shortest, int longest) const {
    u32 place = __brev(bits) >> (32 - LONGEST_CODE);
#pragma unroll 1
    for (int length = shortest; length <= longest; length++) {
      if (place < limit[length]) {
        u32 rank = (place - limit[length - 1]) >> (LONGEST_CODE - length);
        return entry_of<ALPHABET>(by_length[shorter[length] + rank], length);
      }
    }
    return 0;
  }

  // False unless the code is complete. As in zlib, distances may also have one code or none.
  __device__ __forceinline__ bool build(const u8* lengths, int symbols) {
    __syncwarp();
    // Lane n looks after the codes of n bits.
    int lane = lane_index();
    bool has_length = lane >= 1 && lane <= LONGEST_CODE;
    u32 count = 0;
    if (has_length) {
      for (int symbol = 0; symbol < symbols; symbol++) count += lengths[symbol] == lane;
    }
    u32 space = has_length ? count * (CODE_SPACE >> lane) : 0, all_codes = 0, all_space = 0;
    RowTeam warp(5);
    u32 place = warp.sum_before(count, all_codes), space_before = warp.sum_before(space, all_space);
    bool lone = all_codes == 0 || (all_codes == 1 && all_space == CODE_SPACE / 2);
    if (all_space != CODE_SPACE && !(ALPHABET == DISTANCES && lone)) return false;

    if (lane <= LONGEST_CODE) limit[lane] = space_before + space, shorter[lane] = place;
    if (count) {
      for (int symbol = 0; symbol < symbols; symbol++) {
        if (lengths[symbol] == lane) by_length[place++] = symbol;
      }
    }
    __syncwarp();
    for (int bits = lane; bits < 1 << TABLE_BITS; bits += 32) {
      table[bits] = search(bits, 1, TABLE_BITS);
    }
    __syncwarp();
    return true;
  }

  // Takes a code and its extra bits. Returns its entry, and sets `value`.
  __device__ __forceinline__ u32 read(BitReader& reader, u32& value) const {
    u32 bits = reader.peek(), entry = table[bits & ((1 << TABLE_BITS) - 1)];
    if (entry == 0) entry = search(bits, TABLE_BITS + 1, LONGEST_CODE);
    u32 length = entry & 15, extra = entry >> 4 & 15;
    value = (entry >> 16) + (bits >> length & ((1u << extra) - 1));
    reader.skip(length + extra);
    return entry;
  }
};

// The codes of one block.
struct Codes {
  // The fixed codes have two more symbols each, which mean nothing.
  static constexpr int FIXED_LENGTHS = LENGTH_SYMBOLS + 2, FIXED_DISTANCES = DISTANCE_SYMBOLS + 2;
  Code<LENGTHS, FIXED_LENGTHS, 9> lengths;
  Code<DISTANCES, FIXED_DISTANCES, 8> distances;
  Code<CODE_LENGTHS, 19, 7> header;
  u8 listed[FIXED_LENGTHS + FIXED_DISTANCES];

  __device__ __forceinline__ bool read(BitReader& reader, int kind) {
    int length_count = FIXED_LENGTHS, distance_count = FIXED_DISTANCES;
    if (kind == FIXED) {
      for (int symbol = lane_index(); symbol < length_count + distance_count; symbol += 32) {
        listed[symbol] = symbol < length_count ? fixed_code_length(symbol) : 5;
      }
    } else {
      length_count = END_OF_BLOCK + 1 + reader.take(5);
      distance_count = 1 + reader.take(5);
      if (length_count > LENGTH_SYMBOLS || distance_count > DISTANCE_SYMBOLS) return false;
      if (!read_list(reader, length_count + distance_count)) return false;
    }
    return lengths.build(listed, length_count) &&
           distances.build(listed + length_count, distance_count);
  }

  __device__ __forceinline__ bool read_list(BitReader& reader, int count) {
    int lane = lane_index(), given = 4 + reader.take(4);
    u32 own = 0;
#pragma unroll 1
    for (int place = 0; place < given; place++) {
      u32 length = reader.take(3);
      if (place == lane) own = length;
    }
    if (lane < 19) listed[header_symbol(lane)] = own;
    if (!header.build(listed, 19)) return false;

    u32 length = 0;
    for (int done = 0; done < count;) {
      u32 symbol;
      header.read(reader, symbol);
      if (symbol == 16 && done == 0) return false;
      int times = symbol < 16 ? 1 : symbol == 18 ? 11 : 3;
      times += reader.take(symbol < 16 ? 0 : symbol == 18 ? 7 : symbol - 14);
      if (symbol != 16) length = symbol < 16 ? symbol : 0;
      if (done + times > count) return false;
      for (int i = lane; i < times; i += 32) listed[done + i] = length;
      done += times;
    }
    return true;
  }
};
