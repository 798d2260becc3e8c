// A mask for a loop over a burst, which is compiled once for each of the usual numbers of words.
#pragma once

#include "subtable.h"

enum { MOST_MASK_WORDS = 32 };

// A copy that no store can change, so that it stays in registers.
struct unrolled_mask {
    struct mask_word words[MOST_MASK_WORDS];
};

P4_INLINE void unroll_mask(struct unrolled_mask *mask, const struct mask_word *from, unsigned words) {
    for (unsigned i = 0; i < words; i++)
        mask->words[i] = from[i];
}

P4_INLINE u64 masked_word(const struct unrolled_mask *mask, const p4_word *key, unsigned i) {
    return key[mask->words[i].index] & mask->words[i].mask;
}

P4_INLINE bool same_key(const struct unrolled_mask *mask, const p4_word *key, const u64 *stored, unsigned words) {
    u64 difference = 0;
    for (unsigned i = 0; i < words; i++)
        difference |= masked_word(mask, key, i) ^ stored[i];
    return difference == 0;
}

// Calls the inline `function` with `words` as its last argument, as a constant if it is small.
#define WITH_UNROLLED_WORDS(words, function, ...)                                                                      \
    ((words) == 1   ? function(__VA_ARGS__, 1)                                                                         \
     : (words) == 2 ? function(__VA_ARGS__, 2)                                                                         \
     : (words) == 3 ? function(__VA_ARGS__, 3)                                                                         \
     : (words) == 4 ? function(__VA_ARGS__, 4)                                                                         \
     : (words) == 5 ? function(__VA_ARGS__, 5)                                                                         \
     : (words) == 6 ? function(__VA_ARGS__, 6)                                                                         \
     : (words) == 7 ? function(__VA_ARGS__, 7)                                                                         \
     : (words) == 8 ? function(__VA_ARGS__, 8)                                                                         \
                    : function(__VA_ARGS__, words))
