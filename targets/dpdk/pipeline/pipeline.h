// v1model around the generated code: parser, ingress, replication, egress, deparser.
#pragma once

#include "types.h"

struct rte_mbuf;

// Takes up to P4_BURST frames, each in one segment with its ingress port in `port`, and queues what
// comes out on the ports, in order. Only the forwarding core may call it.
void pipeline_process(struct rte_mbuf *const frames[], unsigned count);
