// Comes before each kernel that CuPy generates: the emulator's built-ins, and those for floats.

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <type_traits>
#include <utility>

#define __CUDACC_VER_MAJOR__ 13
#define __CUDA_ARCH__ 900
#define __constant__
#include "builtins.h"

template <class To, class From>
To bit_cast(From value) { return __builtin_bit_cast(To, value); }

inline float __int_as_float(int x) { return bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return bit_cast<float>(x); }
inline int __float_as_int(float x) { return bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return bit_cast<unsigned>(x); }
inline double __longlong_as_double(long long x) { return bit_cast<double>(x); }
inline long long __double_as_longlong(double x) { return bit_cast<long long>(x); }

inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

// Unlike a comparison, these pass over a NaN.
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

template <class Value>
float atomicAdd(float* address, Value value) {
    return emulator::atomic(address, [=](float old) { return old + float(value); });
}

#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>

// CUDA takes a kernel's arguments as an array of their addresses.
template <class... Types, size_t... I>
void call_kernel(void (*kernel)(Types...), void** arguments, std::index_sequence<I...>) {
    kernel(*static_cast<Types*>(arguments[I])...);
}
template <class... Types>
void call_kernel(void (*kernel)(Types...), void** arguments) {
    call_kernel(kernel, arguments, std::index_sequence_for<Types...>{});
}

#define EXPORT_GENERATED(kernel)                                                             \
    extern "C" __attribute__((externally_visible)) void simulation_entry(void** arguments) { \
        call_kernel(kernel, arguments);                                                      \
    }
