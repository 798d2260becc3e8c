#include "shaper.h"

// A bucket holds this long of its rate, so that a core that comes late loses none of it.
enum { BURST_NANOSECONDS = 5000000 };
// A class's weight is what its guarantee gives in that time, within the bounds of an HTB quantum.
enum { WEIGHT_NANOSECONDS = 100000000, LEAST_WEIGHT = 1500, MOST_WEIGHT = 200000 };

#define FOR_EACH_CLASS(each) for (struct shaped_class *each = shaper->classes; each; each = each->next)

static double smaller(double one, double other) {
    return one < other ? one : other;
}

static double larger(double one, double other) {
    return one > other ? one : other;
}

struct bucket bucket_of_rate(u64 bits_a_second) {
    return (struct bucket){.rate = bits_a_second / 8e9};
}

static void fill(struct bucket *bucket, u64 nanoseconds) {
    bucket->tokens = smaller(bucket->tokens + bucket->rate * nanoseconds, bucket->rate * BURST_NANOSECONDS);
}

static void charge(struct bucket *bucket, u32 bytes) {
    bucket->tokens -= bucket->rate ? bytes : 0;
}

static double time_to_refill(const struct bucket *bucket) {
    return bucket->tokens < 0 ? -bucket->tokens / bucket->rate : 0;
}

void shaper_advance(struct shaper *shaper, u64 nanoseconds) {
    if (nanoseconds <= shaper->filled_at) // each core has its own reading of the clock
        return;
    u64 passed = nanoseconds - shaper->filled_at;
    shaper->filled_at = nanoseconds;
    fill(&shaper->total, passed);
    FOR_EACH_CLASS(each) {
        fill(&each->guarantee, passed);
        fill(&each->ceiling, passed);
    }
}

static bool borrows(const struct shaped_class *class) {
    return !class->guarantee.rate || class->guarantee.tokens < 0;
}

static bool goes_before(const struct shaped_class *one, const struct shaped_class *other) {
    if (borrows(one) != borrows(other))
        return borrows(other);
    if (one->priority != other->priority)
        return one->priority < other->priority;
    return one->shares[borrows(one)] < other->shares[borrows(one)];
}

// Shares count from the chosen one's, so a class saves up nothing while it is idle or held back.
static void charge_class(struct shaper *shaper, struct shaped_class *chosen) {
    bool is_borrowed = borrows(chosen);
    double base = chosen->shares[is_borrowed];
    FOR_EACH_CLASS(each) {
        if (each->priority == chosen->priority)
            each->shares[is_borrowed] = larger(each->shares[is_borrowed] - base, 0);
    }
    double weight = larger(LEAST_WEIGHT, smaller(chosen->guarantee.rate * WEIGHT_NANOSECONDS, MOST_WEIGHT));
    chosen->shares[is_borrowed] = chosen->waiting_bytes / weight;
    if (!is_borrowed)
        charge(&chosen->guarantee, chosen->waiting_bytes);
    charge(&chosen->ceiling, chosen->waiting_bytes);
    charge(&shaper->total, chosen->waiting_bytes);
}

struct shaped_class *shaper_choose(struct shaper *shaper, u64 *wait) {
    struct shaped_class *chosen = NULL;
    *wait = 0;
    FOR_EACH_CLASS(each) {
        if (!each->waiting_bytes)
            continue;
        double delay = larger(time_to_refill(&each->ceiling), time_to_refill(&shaper->total));
        if (delay > 0)
            *wait = *wait ? smaller(*wait, delay + 1) : delay + 1;
        else if (!chosen || goes_before(each, chosen))
            chosen = each;
    }
    if (chosen)
        charge_class(shaper, chosen);
    return chosen;
}
