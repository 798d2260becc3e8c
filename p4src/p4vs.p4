// The fast path of p4vs.
//
//   parser -> microflow (exact) -> megaflow (ternary) -> action list -> stage -> replicas
//     ^                                                                             |
//     '----------------------------- another pass <- end <- rewrite <---------------'
//
// The program holds no OpenFlow rule. It caches what the controller made of the
// rules, and sends the controller every packet that the caches do not know.

#include <core.p4>
#include <v1model.p4>

const bit<8> CARRIED = 1;  // the field list that a packet takes into its next pass

#include "protocols.p4"
#include "conntrack/key.p4"
#include "tunnels/key.p4"
#include "tunnels/headers.p4"
#include "headers.p4"
#include "metadata.p4"
#include "events.p4"
#include "rewrite.p4"
#include "parser.p4"
#include "ingress.p4"
#include "egress.p4"
#include "deparser.p4"
#include "tunnels/checksums.p4"

// Only a tunnel's checksums are checked or computed. Any other is passed on, even
// if it is wrong, and rewrites adjust it by their own change alone.
V1Switch(FlowKeyParser(), VerifyOuterChecksums(), CacheIngress(), RewriteEgress(), UpdateOuterChecksums(),
         FrameDeparser()) main;
