#include "datagrams.h"

#include "extern_library.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_DATAGRAMS = 4096,
    MOST_FRAGMENTS = 256, // of one datagram
    MOST_BYTES = 16 << 20,
    TIMEOUT_SECONDS = 15,
    BUCKETS = 2 * MOST_DATAGRAMS,
};

// A datagram is found by its key until it is whole, and then by its number.
static LIST_HEAD(bucket, datagram) buckets[BUCKETS];
static TAILQ_HEAD(, datagram) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static u32 datagram_count, bytes_held, last_number;
static struct p4_counter **events;
struct guard datagrams_lock;

void datagrams_start(void) {
    events = extern_counter("events")->cells;
}

void datagram_free(struct datagram *datagram) {
    for (struct fragment *fragment = datagram->fragments, *next; fragment; fragment = next) {
        next = fragment->next;
        bytes_held -= sizeof *fragment + fragment->bytes;
        free(fragment);
    }
    LIST_REMOVE(datagram, in_bucket);
    TAILQ_REMOVE(&by_age, datagram, by_age);
    datagram_count--;
    free(datagram);
}

static void count(u16 in_port, u32 bytes, enum fragment_drop reason) {
    p4_count(&events[this_core][reason], bytes);
    count_absorbed_drop(in_port, drop_of_event(reason));
}

void datagram_drop(struct datagram *datagram, enum fragment_drop reason) {
    for (const struct fragment *fragment = datagram->fragments; fragment; fragment = fragment->next)
        count(fragment->in_port, fragment->bytes, reason);
    datagram_free(datagram);
}

// A whole one is still here if the tracker dropped it, and counted that.
static void drop_oldest(enum fragment_drop reason) {
    struct datagram *oldest = TAILQ_FIRST(&by_age);
    if (oldest->number == NO_DATAGRAM)
        datagram_drop(oldest, reason);
    else
        datagram_free(oldest);
}

void datagrams_reset(void) {
    while (datagram_count)
        datagram_free(TAILQ_FIRST(&by_age));
}

void datagrams_evict_all(void) {
    while (datagram_count)
        drop_oldest(FRAGMENT_EVICTED);
}

void datagrams_expire(void) {
    while (datagram_count && TAILQ_FIRST(&by_age)->deadline <= clock_now())
        drop_oldest(FRAGMENT_TIMEOUT);
}

static struct datagram *find_or_begin(const struct tuple *key) {
    struct bucket *bucket = &buckets[tuple_hash(key, connections.secrets) % BUCKETS];
    struct datagram *datagram;
    LIST_FOREACH(datagram, bucket, in_bucket) {
        if (datagram->number == NO_DATAGRAM && tuples_equal(&datagram->key, key))
            return datagram;
    }
    if (datagram_count == MOST_DATAGRAMS)
        drop_oldest(FRAGMENT_EVICTED);
    if (!(datagram = malloc(sizeof *datagram)))
        return NULL;
    *datagram = (struct datagram){.key = *key, .deadline = clock_now() + (u64)TIMEOUT_SECONDS * NANOSECONDS_A_SECOND};
    LIST_INSERT_HEAD(bucket, datagram, in_bucket);
    TAILQ_INSERT_TAIL(&by_age, datagram, by_age);
    datagram_count++;
    return datagram;
}

static bool repeats(const struct fragment *held, const struct fragment *fragment, const u8 *packet) {
    return held->offset == fragment->offset && held->length == fragment->length && held->last == fragment->last &&
           memcmp(held->packet + held->header_bytes, packet + fragment->header_bytes, held->length) == 0;
}

static bool is_whole(const struct datagram *datagram) {
    const struct fragment *fragment = datagram->fragments;
    while (fragment->next)
        fragment = fragment->next;
    return fragment->last && fragment->offset + fragment->length == datagram->received;
}

static u32 give_number(struct datagram *datagram) {
    last_number = last_number + 1 < FIRST_DATAGRAM ? FIRST_DATAGRAM : last_number + 1;
    LIST_REMOVE(datagram, in_bucket);
    LIST_INSERT_HEAD(&buckets[last_number % BUCKETS], datagram, in_bucket);
    return datagram->number = last_number;
}

// With `datagram`, unless that is NULL.
static u32 refuse(const struct fragment *fragment, struct datagram *datagram, enum fragment_drop reason) {
    count(fragment->in_port, fragment->bytes, reason);
    if (datagram)
        datagram_drop(datagram, reason);
    return NO_DATAGRAM;
}

u32 datagram_add(const struct tuple *key, const struct fragment *fragment, const u8 *packet) {
    u32 size = sizeof *fragment + fragment->bytes, end = fragment->offset + fragment->length;
    if (fragment->length == 0 || (!fragment->last && fragment->length % 8))
        return refuse(fragment, NULL, FRAGMENT_MALFORMED);
    while (bytes_held + size > MOST_BYTES)
        drop_oldest(FRAGMENT_EVICTED);
    struct datagram *datagram = find_or_begin(key);
    if (!datagram)
        return refuse(fragment, NULL, FRAGMENT_EVICTED);

    struct fragment *before = NULL, **link = &datagram->fragments;
    for (; *link && (*link)->offset < fragment->offset; link = &before->next)
        before = *link;
    struct fragment *after = *link;
    if (after && repeats(after, fragment, packet))
        return refuse(fragment, NULL, FRAGMENT_DUPLICATE);
    if ((before && before->offset + before->length > fragment->offset) || (after && after->offset < end))
        return refuse(fragment, datagram, FRAGMENT_OVERLAP);
    if ((before && before->last) || (after && fragment->last))
        return refuse(fragment, datagram, FRAGMENT_MALFORMED);
    if (datagram->count == MOST_FRAGMENTS || end > UINT16_MAX)
        return refuse(fragment, datagram, FRAGMENT_TOO_BIG);

    struct fragment *copy = malloc(size);
    if (!copy)
        return refuse(fragment, datagram, FRAGMENT_EVICTED);
    *copy = *fragment;
    memcpy(copy->packet, packet, fragment->bytes);
    copy->next = after;
    *link = copy;
    bytes_held += size;
    datagram->received += fragment->length;
    datagram->count++;
    return is_whole(datagram) ? give_number(datagram) : NO_DATAGRAM;
}

struct datagram *datagram_numbered(u32 number, const struct packet *packet) {
    struct datagram *datagram;
    LIST_FOREACH(datagram, &buckets[number % BUCKETS], in_bucket) {
        if (datagram->number == number)
            return datagram;
    }
    count(buffer_in_port(packet->frame), 0, FRAGMENT_EVICTED);
    return NULL;
}
