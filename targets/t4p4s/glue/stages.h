// The seam between t4p4s's generated code and our runtime, whose headers cannot share a source file.
//
// stages.c is the only file that sees t4p4s. Everything here is for the forwarding core.
#pragma once

#include "build_id.h"
#include "lowered_metadata.h"

#include <stdbool.h>

struct packet;
struct rte_mbuf;
struct staged_packet;

// `p4vs` looks for this text in a binary before it runs it. Each side of the seam has a copy.
#define MARK_BUILD __attribute__((used, retain)) static const char build_mark[] = "p4vs-t4p4s-build=" P4VS_BUILD_ID

// What stages.c gives.

// False if t4p4s did not lay out the metadata as `struct lowered_metadata`.
bool stages_init(void);
// NULL if there is no memory. Externs are given `owner`.
struct staged_packet *stages_create(struct packet *owner);
// Makes `to` the same packet over `frame`, which already holds the same bytes.
void stages_copy(struct staged_packet *to, const struct staged_packet *from, struct rte_mbuf *frame);
struct lowered_metadata *stages_metadata(struct staged_packet *staged);
// By its place in LOWERED_HEADERS. NULL if it is invalid.
uint8_t *stages_header(const struct staged_packet *staged, unsigned header);
const uint8_t *stages_payload(const struct staged_packet *staged);
void stages_parse(struct staged_packet *staged, struct rte_mbuf *frame);
// From the start, or from the table that `held_at` names.
void stages_ingress(struct staged_packet *staged);
void stages_egress(struct staged_packet *staged);
// False if the frame has no room for its headers.
bool stages_deparse(struct staged_packet *staged);

// What stages.c needs. `meta->object` numbers the table or the call.

bool runtime_make_headroom(struct rte_mbuf *frame, int bytes);
void runtime_table_apply(struct packet *packet, struct lowered_metadata *meta);
void runtime_call(struct packet *packet, struct lowered_metadata *meta);
