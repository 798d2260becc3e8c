// One pass of v1model: parser, ingress, replication, egress, deparser.
// pipeline.c does it with our back end's code, and targets/t4p4s with that of t4p4s.
#pragma once

#include "passes.h"

enum engine_start {
    START_NEW,     // at the parser
    START_AGAIN,   // at the parser, with the metadata that `field_list` preserves
    START_HELD,    // at the table that `held_at` names
    START_REPLICA, // at `next_replica`; only for engine_replicate()
};

// The size of a context, which starts with a `struct packet` and is zero when first used.
extern const size_t engine_packet_bytes;

// Whether the program can take frames from this port with their offloads still to do (offload.h).
bool engine_takes_unfinished(u16 port);
// Takes up to P4_BURST packets.
void engine_run(struct packet *const packets[], unsigned count, enum engine_start start);
// Takes the packet, and makes its replicas from `next_replica` on. outputs.h defines it.
void engine_replicate(struct packet *packet, u32 *ticket);
// Fills the rest of a context, whose frame already holds the same bytes.
void engine_copy(struct packet *to, const struct packet *from);
