// Follows an FTP control connection: expects what it announces, and under NAT rewrites the announcement.
#pragma once

#include "ip_packet.h"

// As in p4src/conntrack/helpers_runtime.p4.
enum help { HELP_DONE, HELP_INVALID, HELP_RESENT };

struct segment {
    struct packet *packet;
    struct ip_packet ip;
    u8 *tcp;
    u32 length;       // with the TCP header
    u32 end;          // of its connection
    bool valid;       // the tracker has accepted it
    bool translating; // its headers have just been translated
};

enum help ftp_help(const struct segment *segment);
