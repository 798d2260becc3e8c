#include "helpers.h"

#include "ftp_helper.h"

enum { UDP_BYTES = 8, TFTP_READ = 1, TFTP_WRITE = 2 };

// What takes an expected connection to its announcer: CT_SRC_NAT, CT_DST_NAT or 0.
static u8 expected_translation(const struct expectation *expectation, u128 *address, u16 *port) {
    const struct tuple *announcer = &connections.ends[expectation->announcer].tuple, *expected = &expectation->tuple;
    if (expected->dst != announcer->src || expected->dst_port != expectation->own_port) {
        *address = announcer->src;
        *port = expectation->own_port;
        return CT_DST_NAT;
    }
    *address = announcer->dst;
    return expected->src != announcer->dst ? CT_SRC_NAT : 0;
}

static bool try_to_hold(struct guard *guard) {
    if (!has_several_cores() || guard == packet_guard)
        return true;
    packet_guard_give();
    return (packet_guard = guard_try(guard) ? guard : NULL);
}

u32 find_announcer(const struct tuple *tuple, u8 *nat, u128 *address, u16 *port) {
    for (unsigned spins = 0;; spin_once(&spins)) {
        guard_take(&connections.lock);
        const struct expectation *found = expectation_for(tuple);
        u32 announcer = found ? found->announcer : 0;
        bool is_settled = !found || try_to_hold(guard_of(announcer));
        if (found && is_settled)
            *nat = expected_translation(found, address, port);
        guard_give(&connections.lock);
        if (is_settled)
            return announcer;
    }
}

void ct_read_origin(struct packet *packet P4_UNUSED, u32 end, u128 *src, u128 *dst, u16 *src_port, u16 *dst_port) {
    const struct end *original = &connections.ends[end & ~1u];
    const struct tuple *origin = role_of(end) == ROLE_RELATED ? &original->role->parent : &original->tuple;
    *src = origin->src;
    *dst = origin->dst;
    *src_port = origin->src_port;
    *dst_port = origin->dst_port;
}

// The server answers a request from a port of its own choice (RFC 1350).
static void tftp_help(struct ip_packet ip, u32 length, u32 end) {
    const u8 *udp = ip.start + ip_length(ip) - length;
    u16 operation = length >= UDP_BYTES + 2 ? wire16(udp + UDP_BYTES) : 0;
    struct end *own = &connections.ends[end];
    if (!(end & 1) && (operation == TFTP_READ || operation == TFTP_WRITE))
        expect(&own->role->expected, end, own->tuple.src_port, connections.ends[end ^ 1].tuple.dst_port, false);
}

void ct_help(struct packet *packet, u8 *ipv4, u8 *ipv6, u8 *tcp, u16 length, u32 end, u8 valid, u8 translating,
             u8 *outcome) {
    struct ip_packet ip = ip_packet_of(ipv4, ipv6);
    *outcome = HELP_DONE;
    guard_take(&connections.lock);
    if (role_of(end) == ROLE_TFTP)
        tftp_help(ip, length, end);
    else if (tcp)
        *outcome = ftp_help(&(struct segment){packet, ip, tcp, length, end, valid, translating});
    guard_give(&connections.lock);
}
