// Describes a kernel to Python: its parameters, its largest block and a way to call it.
#pragma once

#include "runtime.h"

namespace emulator {

template <class T>
constexpr Parameter kParameter = {false, sizeof(T)};
template <class T>
constexpr Parameter kParameter<T*> = {true, sizeof(T), true};
template <class T>
constexpr Parameter kParameter<const T*> = {true, sizeof(T), false};

template <int... I>
struct Positions {};

template <auto kernel>
struct Entry;

template <class... Types, void (*kernel)(Types...)>
struct Entry<kernel> {
    static constexpr int kCount = sizeof...(Types);
    static constexpr Parameter kParameters[kCount + 1] = {kParameter<Types>...};  // never empty

    // Not instrumented: the list of arguments lies outside the memory that a kernel may read.
    template <int... I>
    __attribute__((no_sanitize("thread"))) static void call(const Argument* arguments) {
        kernel((Types)arguments[I].value...);
    }

    // Takes the arguments of __launch_bounds__, if the kernel has any.
    static constexpr Kernel describe(int max_threads = kMaxThreads, int /*min_blocks*/ = 0) {
        return {caller(Positions<__integer_pack(kCount)...>{}), kParameters, kCount, max_threads};
    }

    template <int... I>
    static constexpr auto caller(Positions<I...>) {
        return &call<I...>;
    }
};

}  // namespace emulator

#define EXPORT_KERNEL(name, ...)                                      \
    EMULATOR_EXPORT const emulator::Kernel emulator_kernel_##name = \
        emulator::Entry<name>::describe(__VA_ARGS__);
