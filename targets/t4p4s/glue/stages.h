// The seam between t4p4s's generated code and our runtime, whose headers cannot share a source file.
//
// stages.c is the only file that sees t4p4s. Everything here is for the forwarding core.
#pragma once

#include "build_id.h"
#include "lowered_metadata.h"

#include <stdbool.h>

struct rte_mbuf;
struct staged_packet;

// `p4vs` looks for this text in a binary before it runs it. Each side of the seam has a copy.
#define MARK_BUILD __attribute__((used, retain)) static const char build_mark[] = "p4vs-t4p4s-build=" P4VS_BUILD_ID

// What stages.c gives.

// False if t4p4s did not lay out the metadata as `struct lowered_metadata`.
bool stages_init(void);
// Parses the frame and runs ingress. The packet lasts until the next call.
struct staged_packet *stages_receive(struct rte_mbuf *frame);
// The same packet over `frame`, which already holds the same bytes. It lasts until the next call.
struct staged_packet *stages_replica(const struct staged_packet *original, struct rte_mbuf *frame);
struct lowered_metadata *stages_metadata(struct staged_packet *staged);
void stages_egress(struct staged_packet *staged);
// False if the frame has no room for its headers.
bool stages_deparse(struct staged_packet *staged);

// What stages.c needs. `meta->object` numbers the table, counter or register.

bool runtime_make_headroom(struct rte_mbuf *frame, int bytes);
void runtime_table_apply(struct lowered_metadata *meta);
void runtime_counter_count(const struct lowered_metadata *meta);
void runtime_register_read(struct lowered_metadata *meta);
void runtime_register_write(const struct lowered_metadata *meta);
