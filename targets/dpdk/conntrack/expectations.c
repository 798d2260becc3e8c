#include "expectations.h"

#include <stdlib.h>

enum {
    MOST_EXPECTATIONS = 65536,
    TIMEOUT_SECONDS = 300,
    PORTS_TRIED = 1024,
    FIRST_FREE_PORT = 1024,
};

u32 expectation_count;

static struct expectation_list buckets[MOST_EXPECTATIONS];
static TAILQ_HEAD(, expectation) by_age = TAILQ_HEAD_INITIALIZER(by_age);

static struct expectation_list *bucket_for(const struct tuple *tuple) {
    return &buckets[tuple_hash(tuple, connections.secrets) % MOST_EXPECTATIONS];
}

void expectation_shorten(struct expectation *expectation, u64 nanoseconds_left) {
    if (nanoseconds_left < expectation->deadline - clock_now())
        expectation->deadline = clock_now() + nanoseconds_left;
}

void expectation_remove(struct expectation *expectation) {
    connection_note_change(expectation->announcer);
    LIST_REMOVE(expectation, in_bucket);
    LIST_REMOVE(expectation, of_parent);
    TAILQ_REMOVE(&by_age, expectation, by_age);
    P4_ADD(expectation_count, -1);
    free(expectation);
}

void expectations_expire(void) {
    while (expectation_count && TAILQ_FIRST(&by_age)->deadline <= clock_now())
        expectation_remove(TAILQ_FIRST(&by_age));
}

struct expectation *expectation_for(const struct tuple *tuple) {
    struct tuple sought = *tuple;
    sought.src_port = 0;
    struct expectation *each;
    LIST_FOREACH(each, bucket_for(&sought), in_bucket) {
        if (tuples_equal(&each->tuple, &sought) && each->deadline > clock_now() && !connection_is_over(each->announcer))
            return each;
    }
    return NULL;
}

// Makes room among the siblings. An announcement that is repeated gets the port that it had.
static u16 make_room(struct expectation_list *siblings, u32 announcer, u16 own_port, u16 port) {
    u32 count = 0;
    struct expectation *each;
    LIST_FOREACH(each, siblings, of_parent) {
        bool repeated = each->announcer == announcer && each->own_port == own_port;
        if (repeated || ++count == MOST_OF_A_PARENT) {
            port = repeated ? each->tuple.dst_port : port;
            expectation_remove(each);
            break;
        }
    }
    return port;
}

u16 expect(struct expectation_list *siblings, u32 announcer, u16 own_port, u16 port, bool may_move) {
    struct tuple tuple = connections.ends[announcer ^ 1].tuple;
    tuple.src_port = 0;
    tuple.dst_port = make_room(siblings, announcer, own_port, port);
    struct expectation *rival = expectation_for(&tuple);
    for (u32 tried = 1; rival && may_move && tried < PORTS_TRIED; tried++) {
        tuple.dst_port = tuple.dst_port == UINT16_MAX ? FIRST_FREE_PORT : tuple.dst_port + 1;
        rival = expectation_for(&tuple);
    }
    if (rival || expectation_count == MOST_EXPECTATIONS)
        expectation_remove(rival ? rival : TAILQ_FIRST(&by_age));

    struct expectation *added = malloc(sizeof *added);
    if (added) {
        u64 deadline = clock_now() + (u64)TIMEOUT_SECONDS * NANOSECONDS_A_SECOND;
        *added =
            (struct expectation){.tuple = tuple, .announcer = announcer, .own_port = own_port, .deadline = deadline};
        LIST_INSERT_HEAD(bucket_for(&tuple), added, in_bucket);
        LIST_INSERT_HEAD(siblings, added, of_parent);
        TAILQ_INSERT_TAIL(&by_age, added, by_age);
        P4_ADD(expectation_count, 1);
    }
    return tuple.dst_port;
}
