// The part of CUDA C++ that the kernels use, for g++. It comes before all of their source.
#pragma once

#include "threads.h"

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __shared__ thread_local
// Turns `extern __shared__ Vector shared[]` into a pointer to the launch's memory, which has a bound.
#define shared (*dynamic_shared)

// Gives a kernel the signature that the driver calls.
#define EXPORT(kernel) \
    extern "C" void launch_##kernel(const void *argument) { \
        dynamic_shared = (decltype(dynamic_shared))imitation::shared_memory; \
        imitation::call(kernel, argument); \
    }

namespace imitation {

template <class Job> void call(void (*kernel)(Job), const void *argument) { kernel(*(const Job *)argument); }

// Every float is also a double, so nothing is rounded on the way.
template <class Number> Number from_lane(unsigned lane, Number value) { return exchange({value})[lane].values[0]; }

} // namespace imitation

inline void __syncthreads() { imitation::block_barrier(); }
inline void __syncwarp() { imitation::exchange({}); }

// The kernels' mask is always the whole warp.
template <class Number> Number __shfl_sync(unsigned, Number value, unsigned source, unsigned width) {
    return imitation::from_lane(threadIdx.x % imitation::WARP_LANES / width * width + source % width, value);
}
template <class Number> Number __shfl_xor_sync(unsigned, Number value, unsigned distance) {
    return imitation::from_lane((threadIdx.x ^ distance) % imitation::WARP_LANES, value);
}

template <class Value> Value __ldg(const Value *address) { return *address; }
template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }
inline double fmax(double a, double b) { return __builtin_fmax(a, b); }

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
