// The lines in which FTP announces a data connection: PORT and 227 (RFC 959), and EPRT and 229 (RFC 2428).
#pragma once

#include "types.h"

enum ftp_form { FTP_SIX_NUMBERS, FTP_ADDRESS_AND_PORT, FTP_PORT_ALONE };
enum ftp_line { FTP_OTHER, FTP_ANNOUNCES, FTP_MALFORMED };
enum { FTP_ENDPOINT_BYTES = 64 };

struct ftp_endpoint {
    const char *start, *end; // its text
    enum ftp_form form;
    char delimiter;
    u128 address; // stays as it was if the form has none
    u16 port;
};

// Reads the line from `start` to `end`, which may be cut short.
enum ftp_line ftp_read_line(const char *start, const char *end, bool from_server, bool ipv6,
                            struct ftp_endpoint *endpoint);
// In the form that it was read in. Returns the length.
int ftp_write_endpoint(const struct ftp_endpoint *endpoint, bool ipv6, char text[FTP_ENDPOINT_BYTES]);
