// The compiler extensions that somite uses, for GCC, Clang and MSVC. The kernels include this file,
// so it defines only macros, which have no linkage.
#pragma once

#if defined(__GNUC__) || defined(__clang__)

#define SOMITE_INLINE inline __attribute__((always_inline))
/// Follows a lambda's parameter list.
#define SOMITE_INLINE_LAMBDA __attribute__((always_inline))
#define SOMITE_NOINLINE __attribute__((noinline))
#define SOMITE_COLD __attribute__((cold, noinline))
#define SOMITE_PRAGMA(text) _Pragma(#text)
#define SOMITE_UNROLL_BY(count) SOMITE_PRAGMA(GCC unroll count)
/// Takes an address and, optionally, 1 for a write and a locality from 0 to 3.
#define SOMITE_PREFETCH(...) __builtin_prefetch(__VA_ARGS__)
/// For a nonzero 64-bit value.
#define SOMITE_COUNT_TRAILING_ZEROS(bits) __builtin_ctzll(bits)

#else

#include <intrin.h>

#define SOMITE_INLINE __forceinline
#define SOMITE_INLINE_LAMBDA [[msvc::forceinline]]
#define SOMITE_NOINLINE __declspec(noinline)
#define SOMITE_COLD __declspec(noinline)
#define SOMITE_UNROLL_BY(count)
#define SOMITE_PREFETCH(address, ...) \
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T0)
#define SOMITE_COUNT_TRAILING_ZEROS(bits) static_cast<int>(_tzcnt_u64(bits))

#endif

#define SOMITE_UNROLL SOMITE_UNROLL_BY(16)
