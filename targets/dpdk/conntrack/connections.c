#include "connections.h"

#include "fatal.h"
#include "roles.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

enum {
    DEFAULT_LIMIT = 3000000,
    FIRST_END = 2,
    FIRST_BUCKETS = 1024,
    BUCKETS_A_CONNECTION = 4,
    SMALL_TABLE_BUCKETS = 1 << 21,
    SPLITS_AHEAD = 16,     // for prefetch
    SWEPT_A_TICK = 256,    // a millisecond, so a full table takes 12 s
    SWEPT_TO_ADMIT = 4096, // at most once a millisecond
    SEARCHED_TO_DISPLACE = 64,
};

static const size_t bucket_bytes = BUCKETS_A_CONNECTION * CONNECTION_SLOTS * sizeof(u32);
static const size_t end_bytes = 2 * CONNECTION_SLOTS * sizeof(struct end);

struct connections connections;

static void *reserve(size_t bytes) {
    void *start = map_on_node(bytes, ANY_NODE);
    if (!start)
        fatal("cannot reserve %zu MB of address space for connections: %s", bytes >> 20, strerror(errno));
    return start;
}

void connections_start(u64 *records) {
    connections.records = records;
    connections.buckets = reserve(bucket_bytes);
    connections.ends = reserve(end_bytes);
    connections.limit = DEFAULT_LIMIT;
    connections.default_zone_limit = UINT32_MAX;
    if (getrandom(connections.secrets, sizeof connections.secrets, 0) != sizeof connections.secrets)
        fatal("cannot seed the connection table: %s", strerror(errno));
    connections_reset();
}

void connections_reset(void) {
    for (u32 end = FIRST_END; end < connections.ends_touched; end += 2)
        if (connections.ends[end].used && connections.ends[end].role)
            role_free(connections.ends[end].role);
    madvise(connections.buckets, bucket_bytes, MADV_DONTNEED);
    madvise(connections.ends, end_bytes, MADV_DONTNEED);
    for (unsigned zone = 0; connections.count && zone < ZONES; zone++)
        connections.zones[zone].count = 0;
    for (unsigned port = 0; port < P4_PORT_LIMIT; port++)
        connections.ports[port].count = 0;
    connections.count = connections.first_free = 0;
    connections.bucket_count = FIRST_BUCKETS;
    connections.bucket_mask = FIRST_BUCKETS - 1;
    connections.ends_touched = connections.sweep_at = connections.displace_at = FIRST_END;
}

static u32 slot_after(u32 end) {
    return end + 2 < connections.ends_touched ? end + 2 : FIRST_END;
}

bool connection_remove_if_over(u32 end) {
    bool is_own = guard_of(end) == packet_guard;
    if (!is_own && !guard_try(guard_of(end)))
        return false;
    bool is_over = connection_is_over(end);
    if (is_over)
        connection_remove(end);
    if (!is_own)
        guard_give(guard_of(end));
    return is_over;
}

static void sweep(u32 slots) {
    u32 touched = (connections.ends_touched - FIRST_END) / 2;
    for (u32 left = slots < touched ? slots : touched; left; left--) {
        u32 end = connections.sweep_at;
        connections.sweep_at = slot_after(end);
        if (connection_is_over(end) && connections.ends[end].used)
            connection_remove_if_over(end);
    }
}

void connections_sweep(void) {
    if (connections.count && !connections.is_loading)
        sweep(SWEPT_A_TICK);
}

static enum refusal room_in(u16 zone_number, u16 port) {
    const struct port_share *share = &connections.ports[port];
    if (share->budget && share->count >= share->budget)
        return REFUSED_PORT_FULL;
    const struct zone *zone = &connections.zones[zone_number];
    if (zone->count >= (zone->limit ? zone->limit : connections.default_zone_limit))
        return REFUSED_ZONE_FULL;
    return connections.count >= connections.limit ? REFUSED_TABLE_FULL : NOT_REFUSED;
}

static void find_largest_port(void) {
    for (unsigned port = 0; port < P4_PORT_LIMIT; port++)
        if (connections.ports[port].count > connections.ports[connections.largest_port].count)
            connections.largest_port = port;
}

enum refusal connections_admit(u16 zone, u16 port) {
    if (P4_LIKELY(!room_in(zone, port)))
        return NOT_REFUSED;
    u64 ms = clock_microseconds() / 1000;
    if (ms > connections.last_refusal_ms) {
        connections.last_refusal_ms = ms;
        sweep(SWEPT_TO_ADMIT);
        find_largest_port();
    }
    return room_in(zone, port);
}

bool connections_displace_for(u16 port) {
    u16 largest = connections.largest_port;
    if (connections.count != connections.limit || connections.ports[largest].count <= connections.ports[port].count + 1)
        return false;
    for (unsigned left = SEARCHED_TO_DISPLACE; left; left--) {
        u32 end = connections.displace_at;
        connections.displace_at = slot_after(end);
        const struct end *ends = &connections.ends[end];
        if (ends[0].used && ends[0].port == largest && P4_PEEK(ends[1].port) == largest && guard_try(guard_of(end))) {
            connection_remove(end);
            guard_give(guard_of(end));
            return true;
        }
    }
    return false;
}

// Only a chain's first end is prefetched, so a small table, which can afford it, is four times as sparse.
static u32 buckets_wanted(void) {
    return (connections.bucket_count < SMALL_TABLE_BUCKETS ? 4 : 1) * BUCKETS_A_CONNECTION * connections.count;
}

// Before and after.
static void note_move(void) {
    P4_PUBLISH(connections.moves, connections.moves + 1);
}

// Keeps the order of both chains, since the newest of equal tuples must come first.
static void add_bucket(void) {
    u32 added = connections.bucket_count;
    P4_PUBLISH(connections.bucket_count, added + 1);
    if (added > connections.bucket_mask)
        P4_PUBLISH(connections.bucket_mask, connections.bucket_mask << 1 | 1);
    u32 *staying = &connections.buckets[added & connections.bucket_mask >> 1], *moving = &connections.buckets[added];
    __builtin_prefetch(&connections.ends[staying[SPLITS_AHEAD]], 1);
    __builtin_prefetch(&connections.ends[connections.ends[staying[SPLITS_AHEAD / 2]].next], 1);
    while (*staying) {
        struct end *end = &connections.ends[*staying];
        if ((end->hash & connections.bucket_mask) == added) {
            P4_PUBLISH(*moving, *staying);
            P4_PUBLISH(*staying, end->next);
            moving = &end->next;
        } else {
            staying = &end->next;
        }
    }
    P4_PUBLISH(*moving, 0);
}

static void link_end(u32 end, const struct tuple *tuple, u8 nat, u16 port) {
    u32 hash = tuple_hash(tuple, connections.secrets), bucket = bucket_of_hash(hash);
    struct end *added = &connections.ends[end];
    added->tuple = *tuple;
    added->nat = nat;
    added->port = port;
    added->role = NULL;
    P4_PUBLISH(added->next, connections.buckets[bucket]);
    P4_PUBLISH(added->hash, hash);
    P4_PUBLISH(added->used, true);
    P4_PUBLISH(connections.buckets[bucket], end);
}

static void unlink_end(u32 end) {
    u32 *link = &connections.buckets[bucket_of_hash(connections.ends[end].hash)];
    while (*link != end)
        link = &connections.ends[*link].next;
    P4_PUBLISH(*link, connections.ends[end].next);
    P4_PUBLISH(connections.ends[end].used, false);
}

u32 connection_next(void) {
    return connections.first_free ?: connections.ends_touched;
}

u32 connection_add(const struct tuple *original, const struct tuple *reply, u8 nat, u16 port) {
    u32 end = connection_next();
    if (connections.first_free)
        connections.first_free = connections.ends[end].next;
    else
        connections.ends_touched += 2;
    link_end(end + 1, reply, nat, port);
    link_end(end, original, nat, port);
    connection_note_change(end);
    connections.count++;
    connections.zones[original->zone].count++;
    connections.ports[port].count++;
    while (connections.bucket_count < buckets_wanted()) {
        note_move();
        add_bucket();
        note_move();
    }
    return end;
}

void connection_remove(u32 end) {
    end &= ~1u;
    if (connections.ends[end].role)
        role_free(connections.ends[end].role);
    note_move();
    unlink_end(end);
    unlink_end(end + 1);
    note_move();
    connection_note_change(end);
    connections.count--;
    connections.zones[connections.ends[end].tuple.zone].count--;
    connections.ports[connections.ends[end].port].count--;
    P4_PUBLISH(connections.ends[end].next, connections.first_free);
    connections.first_free = end;
}
