// Short integer names, and access to memory that one thread writes while another reads.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "p4vs lays out table keys for little-endian machines"
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;
typedef unsigned __int128 u128 __attribute__((aligned(8)));
typedef __int128 i128;

// Keys and action data are written as fields and read as words, or the other way round.
#define P4_ALIASED __attribute__((may_alias))
typedef u64 P4_ALIASED p4_word;

#define P4_INLINE static inline __attribute__((always_inline))
#define P4_UNUSED __attribute__((unused))
#define P4_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define P4_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define P4_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

#define P4_PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define P4_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#ifdef __SANITIZE_THREAD__
#define P4_PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define P4_POKE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#else
// The same instructions, but GCC forgets all that it knows of memory at even a relaxed atomic.
#define P4_PEEK(place) (*(const volatile __typeof__(place) *)&(place))
#define P4_POKE(place, value) ((void)(*(volatile __typeof__(place) *)&(place) = (value)))
#endif
// For a statistic that has one writer.
#define P4_ADD(place, amount) P4_POKE(place, (place) + (amount))
// For one that has several. Gives the sum.
#define P4_ADD_SHARED(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_RELAXED)

// For a place that nearly always has the value already. A core does one store a cycle, but several loads.
#define P4_RESET(place, value) (P4_UNLIKELY((place) != (value)) ? (void)((place) = (value)) : (void)0)

enum { P4_BURST = 32 };

// Visits the set bits of a burst's mask, lowest first.
#define P4_FOR_EACH_BIT(index, bits)                                                                                   \
    for (u32 rest_ = (bits), index; rest_ && (index = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)
