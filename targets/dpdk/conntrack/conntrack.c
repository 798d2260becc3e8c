#include "conntrack.h"

#include "connection_commands.h"
#include "connection_transfer.h"
#include "datagrams.h"
#include "fatal.h"
#include "nat_search.h"

#include <rte_hash_crc.h>

void ct_insert(struct packet *packet, CT_TUPLE_PARAMETERS, u8 flags, u128 first_address, u128 last_address,
               u16 first_port, u16 last_port, u32 *end, u8 *refusal) {
    struct tuple original = CT_TUPLE, reply = tuple_reversed(&original);
    struct binding binding = {flags, first_address, last_address, first_port, last_port};
    *end = 0;
    *refusal = NOT_REFUSED;
    if (connection_find(&original))
        return;
    u16 port = buffer_in_port(packet->frame);
    enum refusal refused = connections_admit(zone, port);
    if (refused && !(refused == REFUSED_TABLE_FULL && connections_displace_for(port))) {
        *refusal = refused;
        if (refused == REFUSED_PORT_FULL) { // budgets are the runtime's own, so the program sees a full table
            *refusal = REFUSED_TABLE_FULL;
            packet->fate = DROP_CT_PORT_FULL;
        }
        return;
    }
    if (flags & CT_NAT && !nat_search(&original, &binding, &reply))
        *refusal = REFUSED_NAT_SPENT;
    else
        *end = connection_add(&original, &reply, flags & CT_NAT, port);
    if (P4_UNLIKELY(expectation_count) && *end)
        role_inherit(*end);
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
    connections_sweep();
    expectations_expire();
    datagrams_expire();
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
};
