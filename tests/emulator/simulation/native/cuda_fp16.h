// The part of CUDA's half precision that CuPy's float16 is built on.
#pragma once

struct __half_raw {
    unsigned short x;
};

struct half {
    half() = default;
    half(__half_raw raw) : value(bit_cast<_Float16>(raw)) {}
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    half(Number number) : value(double(number)) {}

    operator float() const { return value; }
    operator __half_raw() const { return bit_cast<__half_raw>(value); }

    _Float16 value;
};

inline unsigned short __half_as_ushort(half x) { return bit_cast<unsigned short>(x); }
inline half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }

inline bool __heq(half a, half b) { return a.value == b.value; }
inline bool __hneu(half a, half b) { return a.value != b.value; }
inline bool __hlt(half a, half b) { return a.value < b.value; }
inline bool __hle(half a, half b) { return a.value <= b.value; }
inline bool __hgt(half a, half b) { return a.value > b.value; }
inline bool __hge(half a, half b) { return a.value >= b.value; }
