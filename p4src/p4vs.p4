// The fast path of p4vs.
//
//   parser -> flow key -> microflow (exact) -> megaflow (ternary) -> actions -> rewrite
//
// The program holds no OpenFlow rule. It caches what the controller made of the
// rules, and sends the controller every packet that the caches do not know.

#include <core.p4>
#include <v1model.p4>

#include "headers.p4"
#include "metadata.p4"
#include "parser.p4"
#include "ingress.p4"
#include "egress.p4"
#include "deparser.p4"

// A switch passes a wrong checksum on. Rewrites adjust it by their own change alone.
control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

V1Switch(FlowKeyParser(), NoChecksum(), CacheIngress(), RewriteEgress(), NoChecksum(), FrameDeparser()) main;
