#include "ftp_text.h"

#include "ip_packet.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct reader {
    const char *at, *end;
};

static bool at_digit(const struct reader *text) {
    return text->at < text->end && *text->at >= '0' && *text->at <= '9';
}

static bool take_word(struct reader *text, const char *word) {
    size_t length = strlen(word);
    bool found = (size_t)(text->end - text->at) >= length && strncasecmp(text->at, word, length) == 0;
    text->at += found ? length : 0;
    return found;
}

static bool take(struct reader *text, char wanted) {
    bool found = text->at < text->end && *text->at == wanted;
    text->at += found;
    return found;
}

// Something must follow it, or the next segment could hold more digits.
static bool take_number(struct reader *text, u32 most, u32 *number) {
    const char *start = text->at;
    for (*number = 0; at_digit(text) && *number <= most; text->at++)
        *number = *number * 10 + *text->at - '0';
    return text->at > start && text->at < text->end && *number <= most;
}

static bool take_six_numbers(struct reader *text, struct ftp_endpoint *endpoint) {
    while (text->at < text->end && !at_digit(text))
        text->at++;
    const char *start = text->at;
    u64 all = 0;
    for (u32 i = 0, number; i < 6; i++) {
        if ((i && !take(text, ',')) || !take_number(text, UINT8_MAX, &number))
            return false;
        all = all << 8 | number;
    }
    *endpoint = (struct ftp_endpoint){start, text->at, FTP_SIX_NUMBERS, .address = all >> 16, .port = all};
    return true;
}

static bool take_delimiter(struct reader *text, struct ftp_endpoint *endpoint) {
    if (text->at == text->end || *text->at < '!' || *text->at > '~' || at_digit(text))
        return false;
    endpoint->delimiter = *text->at++;
    return true;
}

static bool take_port(struct reader *text, struct ftp_endpoint *endpoint) {
    u32 port;
    bool found = take_number(text, UINT16_MAX, &port);
    endpoint->port = port;
    endpoint->end = text->at;
    return found && take(text, endpoint->delimiter);
}

// |2|fd00::1|5000|
static bool take_address_and_port(struct reader *text, bool ipv6, struct ftp_endpoint *endpoint) {
    if (!take_delimiter(text, endpoint) || !take(text, ipv6 ? '2' : '1') || !take(text, endpoint->delimiter))
        return false;
    char address[INET6_ADDRSTRLEN] = "";
    u8 wire[16];
    const char *end = memchr(text->at, endpoint->delimiter, text->end - text->at);
    if (!end || end - text->at >= INET6_ADDRSTRLEN)
        return false;
    memcpy(address, text->at, end - text->at);
    if (inet_pton(ipv6 ? AF_INET6 : AF_INET, address, wire) != 1)
        return false;
    endpoint->form = FTP_ADDRESS_AND_PORT;
    endpoint->start = text->at;
    endpoint->address = address_from_wire(wire, ipv6 ? 16 : 4);
    text->at = end + 1;
    return take_port(text, endpoint);
}

// Any words (|||5000|)
static bool take_port_alone(struct reader *text, struct ftp_endpoint *endpoint) {
    while (text->at < text->end && !take(text, '('))
        text->at++;
    if (!take_delimiter(text, endpoint) || !take(text, endpoint->delimiter) || !take(text, endpoint->delimiter))
        return false;
    endpoint->form = FTP_PORT_ALONE;
    endpoint->start = text->at;
    return take_port(text, endpoint);
}

enum ftp_line ftp_read_line(const char *start, const char *end, bool from_server, bool ipv6,
                            struct ftp_endpoint *endpoint) {
    struct reader text = {start, end};
    bool sound;
    if (!ipv6 && take_word(&text, from_server ? "227 " : "PORT "))
        sound = take_six_numbers(&text, endpoint);
    else if (take_word(&text, from_server ? "229 " : "EPRT "))
        sound = from_server ? take_port_alone(&text, endpoint) : take_address_and_port(&text, ipv6, endpoint);
    else
        return FTP_OTHER;
    return sound && endpoint->port ? FTP_ANNOUNCES : FTP_MALFORMED;
}

int ftp_write_endpoint(const struct ftp_endpoint *endpoint, bool ipv6, char text[FTP_ENDPOINT_BYTES]) {
    u8 wire[16];
    for (u32 i = 0, size = ipv6 ? 16 : 4; i < size; i++)
        wire[i] = endpoint->address >> 8 * (size - 1 - i);
    u16 port = endpoint->port;
    if (endpoint->form == FTP_PORT_ALONE)
        return snprintf(text, FTP_ENDPOINT_BYTES, "%u", port);
    if (endpoint->form == FTP_SIX_NUMBERS)
        return snprintf(text, FTP_ENDPOINT_BYTES, "%u,%u,%u,%u,%u,%u", wire[0], wire[1], wire[2], wire[3], port >> 8,
                        port & 0xff);
    char address[INET6_ADDRSTRLEN];
    inet_ntop(ipv6 ? AF_INET6 : AF_INET, wire, address, sizeof address);
    return snprintf(text, FTP_ENDPOINT_BYTES, "%s%c%u", address, endpoint->delimiter, port);
}
