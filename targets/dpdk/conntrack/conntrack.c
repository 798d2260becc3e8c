#include "conntrack.h"

#include "connection_commands.h"
#include "connection_transfer.h"
#include "datagrams.h"
#include "fatal.h"
#include "nat_search.h"

#include <rte_hash_crc.h>

// No core may see it before the program has written its record, nor look for its tuple before it is there.
static u32 add_guarded(const struct tuple *original, const struct tuple *reply, u8 nat, u16 port) {
    struct guard *guard = guard_of(connection_next());
    if (!has_several_cores() || guard == packet_guard)
        return connection_add(original, reply, nat, port);
    guard_take(guard);
    u32 end = connection_add(original, reply, nat, port);
    packet_guard_give();
    packet_guard = guard;
    return end;
}

static enum refusal insert(const struct tuple *original, const struct binding *binding, u16 port, u32 *end) {
    if (connection_find(original))
        return NOT_REFUSED;
    enum refusal refused = connections_admit(original->zone, port);
    if (refused && !(refused == REFUSED_TABLE_FULL && connections_displace_for(port)))
        return refused;
    struct tuple reply = tuple_reversed(original);
    if (binding->flags & CT_NAT && !nat_search(original, binding, &reply))
        return REFUSED_NAT_SPENT;
    *end = add_guarded(original, &reply, binding->flags & CT_NAT, port);
    if (P4_UNLIKELY(expectation_count))
        role_inherit(*end);
    return NOT_REFUSED;
}

void ct_insert(struct packet *packet, CT_TUPLE_PARAMETERS, u8 flags, u128 first_address, u128 last_address,
               u16 first_port, u16 last_port, u32 *end, u8 *refusal) {
    struct binding binding = {flags, first_address, last_address, first_port, last_port};
    *end = 0;
    guard_take(&connections.lock);
    *refusal = insert(&CT_TUPLE, &binding, buffer_in_port(packet->frame), end);
    guard_give(&connections.lock);
    if (*refusal == REFUSED_PORT_FULL) { // budgets are the runtime's own, so the program sees a full table
        *refusal = REFUSED_TABLE_FULL;
        packet->fate = DROP_CT_PORT_FULL;
    }
}

// A CRC is linear, so this changes it by the ports' change alone, and a wrong one stays wrong.
void ct_set_sctp_ports(struct packet *packet P4_UNUSED, u8 *sctp, u16 length, u16 src_port, u16 dst_port) {
    static const u8 zeros[UINT16_MAX];
    u32 before, after = htonl((u32)src_port << 16 | dst_port), checksum;
    memcpy(&before, sctp, 4);
    if (before == after)
        return;
    memcpy(&checksum, sctp + 8, 4);
    checksum ^= rte_hash_crc(zeros, length - 4, rte_hash_crc_4byte(before ^ after, 0));
    memcpy(sctp, &after, 4);
    memcpy(sctp + 8, &checksum, 4);
}

static void start(void) {
    const struct p4_register_info *records = extern_register("ct_records");
    if (records->size != CONNECTION_SLOTS * RECORD_WORDS || records->cell_bytes != sizeof(u64))
        fatal("the register ct_records must have %d cells of 64 bits", CONNECTION_SLOTS * RECORD_WORDS);
    connections_start(records->cells);
    datagrams_start();
}

static void tend(void) {
    guard_take(&connections.lock);
    connections_sweep();
    expectations_expire();
    guard_give(&connections.lock);
    guard_take(&datagrams_lock);
    datagrams_expire();
    guard_give(&datagrams_lock);
}

static void reset(void) {
    connections_reset();
    datagrams_reset();
}

const struct extern_library conntrack_library = {
    .start = start,
    .tend = tend,
    .reset = reset,
    .command = connection_command,
    .transfer = &connection_transfer,
    .is_for_several_cores = true,
};
