#include "nat_search.h"

#include <netinet/in.h>
#include <rte_random.h>

enum {
    MOST_TRIES = 1024,
    TRIES_IN_ORDER = 128, // as many as Open vSwitch makes, so that a collision ends on the same port
};

// Fixed, so that a choice by hash is the same on every run.
static const u64 choice_secrets[TUPLE_WORDS + 1] = {0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb,
                                                    0xd6e8feb86659fd93, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9};

// The values that one field may take, from the one preferred and round to the one before it.
struct choices {
    u128 first;
    u64 count, preferred;
};

static u128 choice(const struct choices *choices, u64 nth) {
    return choices->first + (choices->preferred + nth) % choices->count;
}

static struct choices only(u128 value) {
    return (struct choices){.first = value, .count = 1};
}

static struct choices address_choices(const struct tuple *original, const struct binding *binding, u128 own) {
    if (!binding->first_address)
        return only(own);
    u128 span = binding->last_address - binding->first_address;
    u64 count = span < UINT32_MAX ? (u64)span + 1 : UINT32_MAX;
    struct tuple client = {.src = original->src, .kind = original->kind & TUPLE_IPV6};
    u64 hash = tuple_hash(binding->flags & BINDING_PERSISTENT ? &client : original, choice_secrets);
    return (struct choices){binding->first_address, count, hash % count};
}

static struct choices port_choices(const struct tuple *original, u8 flags, u16 own, u16 first, u16 last) {
    u64 count = last - first + 1, preferred = own - first;
    if (flags & BINDING_RANDOM)
        preferred = rte_rand();
    else if (flags & BINDING_HASH || own < first || own > last)
        preferred = tuple_hash(original, choice_secrets) >> 32;
    return (struct choices){first, count, preferred % count};
}

// With no range given, a source port keeps its class, since some servers trust low ports.
static struct choices source_port_choices(const struct tuple *original, const struct binding *binding) {
    u16 own = original->src_port;
    u8 flags = binding->flags & CT_SRC_NAT ? binding->flags : 0;
    if (original->kind & TUPLE_ASKS)
        return port_choices(original, 0, own, 0, UINT16_MAX);
    if (flags && binding->first_port)
        return port_choices(original, flags, own, binding->first_port, binding->last_port);
    if (own < 512)
        return port_choices(original, flags, own, 1, 511);
    if (own < 1024)
        return port_choices(original, flags, own, own < 600 ? 512 : 600, 1023);
    return port_choices(original, flags, own, 1024, UINT16_MAX);
}

bool nat_search(const struct tuple *original, const struct binding *binding, struct tuple *reply) {
    u8 protocol = original->protocol;
    bool source = binding->flags & CT_SRC_NAT;
    bool has_ports = protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP;
    struct choices addresses = address_choices(original, binding, source ? original->src : original->dst);
    struct choices src_ports = only(original->src_port), dst_ports = only(original->dst_port);
    if (has_ports || original->kind & TUPLE_ASKS)
        src_ports = source_port_choices(original, binding);
    if (has_ports && !source && binding->first_port)
        dst_ports = port_choices(original, binding->flags, original->dst_port, binding->first_port, binding->last_port);
    u64 ports = src_ports.count * dst_ports.count;
    // A persistent client is not moved to another address.
    u64 all = ports * (binding->flags & BINDING_PERSISTENT ? 1 : addresses.count);

    *reply = tuple_reversed(original);
    for (u64 tried = 0; tried < all && tried < MOST_TRIES; tried++) {
        u64 nth = tried;
        if (all > MOST_TRIES && tried >= TRIES_IN_ORDER)
            nth = folded_product(tuple_hash(original, choice_secrets) + tried, choice_secrets[0]) % all;
        reply->src_port = choice(&dst_ports, nth);
        reply->dst_port = choice(&src_ports, nth / dst_ports.count);
        *(source ? &reply->dst : &reply->src) = choice(&addresses, nth / ports);
        if (!connection_find(reply))
            return true;
    }
    return false;
}
