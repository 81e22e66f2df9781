// Inflate zlib streams, one block of one warp a file. All lanes decode each symbol, and share the
// copying. A file's LEVELS becomes 1 if its stream gives exactly `size` bytes and its Adler-32 is
// right, and otherwise 0. Its other facts become 0.
//
// No stream leads out of bounds, and the work is bounded by the sizes of its input and output.
#include "inflate_codes.cuh"

// The latest output stays in shared memory, where a match finds it without a trip to the cache.
// Matches write whole vectors, and so spoil a few of the ring's oldest bytes.
constexpr u32 RING = 8192, NEAR = RING - 2 * LONGEST_MATCH, FLUSH = 2048;

// `sum` plus the products of the four pairs of bytes.
__device__ __forceinline__ u32 dot(u32 a, u32 b, u32 sum) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 610
  // NVRTC declares __dp4a only from 12.3.
  asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  for (int at = 0; at < 32; at += 8) sum += (a >> at & 255) * (b >> at & 255);
#endif
  return sum;
}

struct Output {
  u8* ring;
  u8* bytes;
  u32 size, at = 0, flushed = 0;
  // This lane's share of the Adler-32. They cannot overflow within 2^30 bytes.
  u64 sum = 0, weighted_sum = 0;

  __device__ __forceinline__ u8& byte(u32 place) const { return ring[place % RING]; }
  __device__ __forceinline__ u32 word(u32 place) const { return *(u32*)&byte(place); }
  __device__ __forceinline__ uint4& vector(u32 place) const { return *(uint4*)&byte(place); }

  __device__ __forceinline__ void flush(u32 end) {
    __syncwarp();
    for (u32 place = flushed + 16 * lane_index(); place < end; place += 512) {
      uint4 v = vector(place);
      *(uint4*)(bytes + place) = v;
      if (v.x | v.y | v.z | v.w) {
        constexpr u32 ONES = 0x01010101;
        u32 plain = dot(v.x, ONES, dot(v.y, ONES, dot(v.z, ONES, dot(v.w, ONES, 0))));
        u32 ranked = dot(v.x, 0x03020100, dot(v.y, 0x07060504, 0)) +
                     dot(v.z, 0x0b0a0908, dot(v.w, 0x0f0e0d0c, 0));
        sum += plain, weighted_sum += (u64)(size - place) * plain - ranked;
      }
    }
    flushed = end;
    __syncwarp();
  }

  __device__ __forceinline__ void advance(u32 count) {
    at += count;
    if (at - flushed >= FLUSH) flush(flushed + FLUSH);
  }

  // Bytes up to the next multiple of 16, and then 16 a lane.
  __device__ __forceinline__ void copy_wide(u32 length, u32 distance) const {
    u32 lane = lane_index(), head = (0 - at) % 16, target = at + head + 16 * lane;
    u32 single = byte(distance == 1 ? at - 1 : at + lane - distance), all = single * 0x01010101;
    uint4 v = make_uint4(all, all, all, all);
    bool needed = target < at + length;
    if (distance > 1) {
      if (needed) {
        u32 source = (target - distance) & ~3u, shift = 8 * (target - distance);
        u32 a = word(source), b = word(source + 4), c = word(source + 8), d = word(source + 12);
        v = make_uint4(__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift),
                       __funnelshift_r(c, d, shift), __funnelshift_r(d, word(source + 16), shift));
      }
      __syncwarp();
    }
    if (lane < head) byte(at + lane) = single;
    if (needed) vector(target) = v;
  }

  // A match that overlaps itself repeats its first `distance` bytes, so no lane waits for another.
  template <int TURNS>
  __device__ __forceinline__ void copy_narrow(u32 length, u32 distance) const {
    u32 lane = lane_index(), from = lane, step = 32;
    if (distance <= 32 && distance < length) from %= distance, step %= distance;
    const u8* source = distance <= NEAR ? ring : bytes;
    u32 wrap = distance <= NEAR ? RING - 1 : ~0u;
    u8 taken[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
      taken[turn] = lane + 32 * turn < length ? source[(at - distance + from) & wrap] : 0;
      from += step;
      if (from >= distance) from -= distance;
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
      if (lane + 32 * turn < length) byte(at + lane + 32 * turn) = taken[turn];
    }
  }

  __device__ __forceinline__ void copy(u32 length, u32 distance) const {
    __syncwarp();
    if (distance == 1 || (distance >= length && distance <= NEAR)) {
      copy_wide(length, distance);
    } else if (length <= 32) {
      copy_narrow<1>(length, distance);
    } else {
      copy_narrow<(LONGEST_MATCH + 31) / 32>(length, distance);
    }
    __syncwarp();
  }

  __device__ __forceinline__ u32 finish() {
    __syncwarp();
    if (lane_index() < 16) byte(at + lane_index()) = 0;
    flush(size);
    u32 total = warp_sum(sum % ADLER_MODULUS);
    return stored_adler(total, warp_sum(weighted_sum % ADLER_MODULUS), size);
  }
};

__device__ __forceinline__ bool copy_stored(BitReader& reader, i64 end, Output& output) {
  reader.skip((0 - reader.offset) % 8);
  u32 length = reader.take(16), complement = reader.take(16);
  i64 start = reader.bytes_used();
  if (length + complement != 0xffff) return false;
  if (start + length > end || length > output.size - output.at) return false;
  for (u32 done = 0; done < length; done += 256) {
    u32 count = min(length - done, 256u);
    for (u32 i = lane_index(); i < count; i += 32) {
      output.byte(output.at + i) = reader.streams[start + done + i];
    }
    output.advance(count);
  }
  reader.seek(start + length);
  return true;
}

__device__ __forceinline__ bool decode_block(BitReader& reader, const Codes& codes,
                                             Output& output) {
  while (true) {
    u32 value, distance, entry = codes.lengths.read(reader, value);
    if (entry & IS_LITERAL) {
      if (output.at == output.size) return false;
      if (lane_index() == 0) output.byte(output.at) = value;
      value = 1;
    } else if (entry & IS_MATCH) {
      if (!(codes.distances.read(reader, distance) & IS_MATCH)) return false;
      if (distance > output.at || value > output.size - output.at) return false;
      output.copy(value, distance);
    } else {
      return entry & IS_END;
    }
    output.advance(value);
  }
}

__device__ __forceinline__ bool inflate_stream(BitReader& reader, i64 end, Codes& codes,
                                               Output& output) {
  u32 method = reader.take(8), flags = reader.take(8);
  bool has_dictionary = flags & 32;
  if (method % 16 != 8 || method / 16 > 7 || has_dictionary || (method * 256 + flags) % 31) {
    return false;
  }
  // Codes are slow to build, and no real encoder changes them this often.
  u32 codes_left = 16 + output.size / 64;
  for (bool last = false; !last;) {
    last = reader.take(1);
    int kind = reader.take(2);
    if (kind == STORED) {
      if (!copy_stored(reader, end, output)) return false;
    } else if (kind > DYNAMIC || codes_left-- == 0) {
      return false;
    } else if (!codes.read(reader, kind) || !decode_block(reader, codes, output)) {
      return false;
    }
    if (reader.bytes_used() + 4 > end) return false;
  }
  reader.skip((0 - reader.offset) % 8);
  return output.at == output.size && output.finish() == reader.peek();
}

// File i is `streams[offsets[i]]` up to the next offset. It goes to `inflated + i * slot`, where
// `slot` is a multiple of 16 and `size` is at most `slot` and 2^30.
extern "C" __global__ void __launch_bounds__(32)
    inflate(const u8* __restrict__ streams, const i64* __restrict__ offsets, i64 size, i64 slot,
            u8* inflated, i64* __restrict__ facts) {
  __shared__ uint4 ring[RING / 16];
  __shared__ Codes codes;
  i64 file = blockIdx.x;
  // Whole vectors are read too, so give every byte a value.
  for (int i = lane_index(); i < RING / 16; i += 32) ring[i] = make_uint4(0, 0, 0, 0);
  __syncwarp();

  BitReader reader{streams, offsets[gridDim.x]};
  reader.seek(offsets[file]);
  Output output{(u8*)ring, inflated + file * slot, (u32)size};
  bool sound = inflate_stream(reader, offsets[file + 1], codes, output);
  if (lane_index() < FACTS) facts[file * FACTS + lane_index()] = lane_index() == LEVELS && sound;
}
