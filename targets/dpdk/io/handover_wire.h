// The messages of a handover. Two builds speak them to each other, so a change needs a new version.
#pragma once

#include "library_transfer.h"

enum { HANDOVER_VERSION = 1, HANDOVER_NAME_BYTES = 232 };

// In order. The successor answers those marked * with eight bytes: for GO, the time at which it began to forward.
enum handover_kind {
    HANDOVER_HELLO,    // * `number` is the version; the content is the clock
    HANDOVER_SOCKET,   //   the packet socket or the tap of port `number`
    HANDOVER_PAGE,     //   of the library `name`; more may come until GO
    HANDOVER_DEVICES,  // * they are free to open; the content, if any, has a byte for each port that may fail to
    HANDOVER_HOLD,     // * the pause is about to begin
    HANDOVER_REGISTER, //   cells of `name`, from `number` on, with `bits` each
    HANDOVER_GO,       // * the ports are the successor's
    HANDOVER_COUNTER,  //   to add to cells of `name`, from `number` on
    HANDOVER_DONE,     // *
};

struct handover_message {
    u32 kind, length; // of the content, which follows
    u64 number;
    u64 bits;
    char name[HANDOVER_NAME_BYTES];
};

// For each later send and receive.
void handover_set_patience(int socket, unsigned seconds);
// `fd` goes along unless it is -1. Each returns false if the other end is gone or too slow.
bool send_with_fd(int socket, const void *head, size_t head_length, const void *rest, size_t rest_length, int fd);
// `fd` is set only if one came.
bool receive_with_fd(int socket, void *bytes, size_t length, int *fd);
// Nanoseconds on a clock that both datapaths share.
u64 handover_time(void);
