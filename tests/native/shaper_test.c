// The shaper on a clock of the test's own, against the rates that HTB's rules give.

#include "check.h"
#include "shaper.h"

enum { CLASSES = 3, SECONDS = 20, IDLE = -1 };

// In Mbit/s. A `want` of IDLE has no traffic.
struct example {
    unsigned total;
    struct {
        unsigned min, max, priority;
        double want;
    } classes[CLASSES];
};

static const struct example examples[] = {
    {0, {{0, 10, 0, 10}, {5, 20, 0, 20}, {.want = IDLE}}},
    {100, {{10, 0, 0, 100}, {80, 0, 0, IDLE}, {.want = IDLE}}}, // it borrows what the other leaves
    {100, {{10, 0, 1, 10}, {20, 0, 0, 90}, {0, 0, 2, 0}}},      // by priority
    {100, {{10, 0, 1, 60}, {20, 40, 0, 40}, {0, 0, 2, 0}}},     // up to its ceiling
    {100, {{2, 0, 0, 20}, {8, 0, 0, 80}, {.want = IDLE}}},      // in proportion to its guarantee
    {90, {{0, 0, 0, 40}, {0, 0, 0, 40}, {0, 10, 0, 10}}},
    {30, {{30, 0, 0, 15}, {30, 0, 0, 15}, {.want = IDLE}}}, // more is promised than there is
};

static void run(const struct example *example, u64 *seed) {
    struct shaped_class classes[CLASSES];
    struct shaper shaper = {.total = bucket_of_rate(example->total * 1000000ull), .classes = classes};
    double bits[CLASSES] = {0};
    for (unsigned i = 0; i < CLASSES; i++)
        classes[i] = (struct shaped_class){bucket_of_rate(example->classes[i].min * 1000000ull),
                                           bucket_of_rate(example->classes[i].max * 1000000ull),
                                           example->classes[i].priority, example->classes[i].want == IDLE ? 0 : 60,
                                           .next = i + 1 < CLASSES ? &classes[i + 1] : NULL};
    for (u64 now = 0, wait; now < SECONDS * 1000000000ull; now += wait + next_random(seed) % 2000000) { // it wakes late
        shaper_advance(&shaper, now);
        for (struct shaped_class *chosen; (chosen = shaper_choose(&shaper, &wait));) {
            bits[chosen - classes] += 8 * chosen->waiting_bytes;
            chosen->waiting_bytes = 60 + next_random(seed) % (chosen == classes ? 300 : 1455);
        }
        CHECK(wait);
    }
    for (unsigned i = 0; i < CLASSES; i++) {
        double want = example->classes[i].want == IDLE ? 0 : example->classes[i].want, got = bits[i] / SECONDS / 1e6;
        CHECK(got >= want * 0.99 && got <= want * 1.01 + 0.01);
    }
}

int main(void) {
    u64 seed = 1;
    for (unsigned i = 0; i < sizeof examples / sizeof *examples; i++)
        run(&examples[i], &seed);
    puts("passed");
    return 0;
}
