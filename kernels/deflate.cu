// Each mask as the zlib stream of a grey PNG of 1 or 8 bits, one block a mask.
//
// A thread takes a strip of rows, and goes over it three times: to count its symbols, from which
// the block makes a Huffman code; to find how many bits it takes; and to write them.
#include "deflate_runs.cuh"

constexpr int MOST_THREADS = 256;
constexpr int FIXED_SYMBOLS = LENGTH_SYMBOLS + 2;

// In shared memory.
struct Book {
  u32 counts[FIXED_SYMBOLS];
  u16 codes[FIXED_SYMBOLS];
  u8 lengths[FIXED_SYMBOLS];
  int kind;
};

struct Counter {
  u32* counts;
  u32 bytes_left;
  // This strip's share of the Adler-32. They cannot overflow within 2^28 bytes.
  u64 sum = 0, weighted_sum = 0;

  __device__ __forceinline__ void literal(u32 byte) { atomicAdd(&counts[byte], 1); }
  __device__ __forceinline__ void match(u32 length, bool) { literal(length_symbol(length).symbol); }
  __device__ __forceinline__ void bytes(u32 byte, u32 count) {
    if (byte) {
      sum += (u64)byte * count;
      weighted_sum += byte * ((u64)count * (2 * bytes_left - count + 1) / 2);
    }
    bytes_left -= count;
  }
};

// Puts bits into zeroed words, which neighbouring threads share. Or it only counts them.
template <bool WRITES>
struct Writer {
  const Book& book;
  // The distance to the row above.
  Symbol above;
  u32* words = nullptr;
  u32 at = 0, pending = 0;

  // At most 16 bits.
  __device__ __forceinline__ void put(u32 bits, u32 count) {
    if (WRITES) {
      u64 joined = pending | (u64)bits << at % 32;
      pending = joined;
      if (at % 32 + count >= 32) atomicOr(&words[at / 32], pending), pending = joined >> 32;
    }
    at += count;
  }

  __device__ __forceinline__ void finish() {
    if (pending) atomicOr(&words[at / 32], pending);
  }

  // Huffman codes go top bit first.
  __device__ __forceinline__ void put_code(u32 code, u32 length) {
    put(__brev(code) >> (32 - length), length);
  }

  __device__ __forceinline__ void bytes(u32, u32) {}
  __device__ __forceinline__ void literal(u32 byte) { put(book.codes[byte], book.lengths[byte]); }

  __device__ __forceinline__ void match(u32 length, bool from_above) {
    Symbol coded = length_symbol(length);
    literal(coded.symbol);
    put(coded.extra, coded.extra_bits);
    if (book.kind == FIXED) {
      put_code(from_above ? above.symbol : 0, 5);
    } else {
      put(from_above, 1);
    }
    if (from_above) put(above.extra, above.extra_bits);
  }

  // The header's own code is always the same: 4 bits for the symbols up to 12, and 5 for the rest.
  __device__ __forceinline__ void put_listed(u32 symbol) {
    put_code(symbol <= 12 ? symbol : symbol + 13, symbol <= 12 ? 4 : 5);
  }

  // There are two distances, with a bit each.
  __device__ __forceinline__ u32 listed(u32 place) const {
    if (place < LENGTH_SYMBOLS) return book.lengths[place];
    return place == LENGTH_SYMBOLS || place == LENGTH_SYMBOLS + above.symbol ? 1 : 0;
  }

  __device__ __forceinline__ void put_codes() {
    put(LENGTH_SYMBOLS - END_OF_BLOCK - 1, 5), put(above.symbol, 5), put(19 - 4, 4);
#pragma unroll 1
    for (int place = 0; place < 19; place++) put(header_symbol(place) <= 12 ? 4 : 5, 3);
    // The list ends in a code that is used, which stops any run of zeros.
    for (u32 place = 0; place <= LENGTH_SYMBOLS + above.symbol;) {
      u32 zeros = 0;
      while (zeros < 138 && listed(place + zeros) == 0) zeros++;
      put_listed(zeros >= 11 ? 18 : zeros >= 3 ? 17 : listed(place));
      if (zeros >= 3) put(zeros >= 11 ? zeros - 11 : zeros - 3, zeros >= 11 ? 7 : 3);
      place += zeros >= 3 ? zeros : 1;
    }
  }

  // The first thread opens the stream's only block, and the last one ends it.
  __device__ __forceinline__ void put_strip(const Mask& mask, int first, int end) {
    if (threadIdx.x == 0) {
      put(0x0178, 16), put(1, 1), put(book.kind, 2);
      if (book.kind == DYNAMIC) put_codes();
    }
    Runs<Writer>{*this}.add_rows(mask, first, end);
    if (threadIdx.x == blockDim.x - 1) literal(END_OF_BLOCK);
  }
};

// One thread's work. Each symbol gets its share of the code space, rounded down to a power of two,
// and codes are then shortened until none is left. The fixed code is taken if it is cheaper.
__device__ __forceinline__ void choose_lengths(Book& book, Symbol above) {
  u32 total = 0, spare = CODE_SPACE;
  for (int symbol = 0; symbol < FIXED_SYMBOLS; symbol++) total += book.counts[symbol];
  for (int symbol = 0; symbol < FIXED_SYMBOLS; symbol++) {
    u32 length = 0;
    if (u64 count = book.counts[symbol]) {
      u32 share = count * (CODE_SPACE - FIXED_SYMBOLS) / total;
      length = LONGEST_CODE - (31 - __clz(share | 1));
      spare -= CODE_SPACE >> length;
    }
    book.lengths[symbol] = length;
  }
  // What is spare is a multiple of the longest code's space, so each round shortens some code.
  while (spare) {
    for (int symbol = 0; symbol < FIXED_SYMBOLS; symbol++) {
      u32 length = book.lengths[symbol];
      if (length > 1 && CODE_SPACE >> length <= spare) {
        spare -= CODE_SPACE >> length;
        book.lengths[symbol] = length - 1;
      }
    }
  }

  Writer<false> header{book, above};
  header.put_codes();
  i64 saved = -(i64)header.at;
  for (int symbol = 0; symbol < FIXED_SYMBOLS; symbol++) {
    int on_distance = symbol > END_OF_BLOCK ? 4 : 0;
    saved += (i64)book.counts[symbol] *
             (fixed_code_length(symbol) - book.lengths[symbol] + on_distance);
  }
  book.kind = saved > 0 ? DYNAMIC : FIXED;
  for (int symbol = 0; symbol < FIXED_SYMBOLS && saved <= 0; symbol++) {
    book.lengths[symbol] = fixed_code_length(symbol);
  }
}

// A canonical code is the space that the shorter codes, and the earlier ones of its length, take.
__device__ __forceinline__ void assign_codes(Book& book) {
  for (int symbol = threadIdx.x; symbol < FIXED_SYMBOLS; symbol += blockDim.x) {
    if (book.counts[symbol] == 0) continue;
    u32 length = book.lengths[symbol], before = 0;
    for (int other = 0; other < FIXED_SYMBOLS; other++) {
      u32 its = book.lengths[other];
      if (its && (its < length || (its == length && other < symbol))) before += CODE_SPACE >> its;
    }
    book.codes[symbol] = __brev(before) >> (32 - LONGEST_CODE);
  }
}

// Blocks have whole warps, and enough threads to give each `strip` rows. A mask has at most 2^28
// filtered bytes, and `streams` has room for 9 bits for each, and 16 bytes a mask.
//
// Streams are packed in any order. `places[0]` starts at zero and counts the words used. Then
// come each stream's first byte and its length.
extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    deflate(const u64* __restrict__ masks, i64 width, i64 height, i64 depth, i64 strip,
            u32* streams, u64* places) {
  __shared__ Book book;
  __shared__ u32 bits[MOST_THREADS], sum, weighted_sum;
  __shared__ u64 first_word;
  i64 image = blockIdx.x;
  Mask mask{masks + image * height * words_in_row(width), (u32)width, (u32)height, (u32)depth};
  int first = min(threadIdx.x * strip, height), end = min(first + strip, height);
  Symbol above = by_leading_bits(mask.repeats_rows() ? mask.row_bytes() : 1, 1);
  for (int symbol = threadIdx.x; symbol < FIXED_SYMBOLS; symbol += blockDim.x) {
    book.counts[symbol] = symbol == END_OF_BLOCK ? 1 : 0;
  }
  if (threadIdx.x == 0) sum = weighted_sum = 0;
  __syncthreads();

  Counter counter{book.counts, mask.size() - first * mask.stride()};
  Runs<Counter>{counter}.add_rows(mask, first, end);
  atomicAdd(&sum, (u32)(counter.sum % ADLER_MODULUS));
  atomicAdd(&weighted_sum, (u32)(counter.weighted_sum % ADLER_MODULUS));
  __syncthreads();
  if (threadIdx.x == 0) choose_lengths(book, above);
  __syncthreads();
  assign_codes(book);
  __syncthreads();

  Writer<false> sizer{book, above};
  sizer.put_strip(mask, first, end);
  bits[threadIdx.x] = sizer.at;
  __syncthreads();
  u32 before = 0, all_bits = 0;
  for (int thread = 0; thread < blockDim.x; thread++) {
    if (thread == threadIdx.x) before = all_bits;
    all_bits += bits[thread];
  }
  u32 length = (all_bits + 7) / 8 + 4, words = (length + 3) / 4;
  if (threadIdx.x == 0) {
    first_word = atomicAdd(&places[0], (u64)words);
    places[1 + 2 * image] = 4 * first_word, places[2 + 2 * image] = length;
  }
  __syncthreads();
  for (u32 word = threadIdx.x; word < words; word += blockDim.x) streams[first_word + word] = 0;
  __syncthreads();

  Writer<true> writer{book, above, streams + first_word, before};
  writer.put_strip(mask, first, end);
  if (threadIdx.x == blockDim.x - 1) {
    u32 adler = stored_adler(sum, weighted_sum, mask.size());
    writer.put(0, (0 - writer.at) % 8), writer.put(adler & 0xffff, 16), writer.put(adler >> 16, 16);
  }
  writer.finish();
}
