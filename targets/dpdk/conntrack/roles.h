// What a control connection or a related one has beyond others. Both of its ends point to it.
#pragma once

#include "expectations.h"
#include "tcp_skew.h"

// As in p4src/conntrack/helpers_runtime.p4.
enum role_kind { ROLE_NONE, ROLE_FTP, ROLE_TFTP, ROLE_RELATED };

// One direction of an FTP control connection.
struct ftp_stream {
    struct skew skew;
    u32 mid_line[2]; // where the latest segments that left a line unfinished ended
    u8 mid_line_count;
};

struct role {
    enum role_kind kind;
    struct tuple parent;              // ROLE_RELATED: its original direction
    struct expectation_list expected; // newest first
    struct ftp_stream streams[];      // ROLE_FTP: one for each direction
};

P4_INLINE enum role_kind role_of(u32 end) {
    return P4_UNLIKELY(connections.ends[end].role) ? connections.ends[end].role->kind : ROLE_NONE;
}

// For a connection that has none. A helper for another protocol is not given.
void role_give(u32 end, enum role_kind kind);
// For a new connection: makes it related, if it was expected.
void role_inherit(u32 end);
void role_free(struct role *role);
