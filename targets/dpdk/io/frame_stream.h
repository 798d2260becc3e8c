// Ports whose frames come and go over one socket, with no loss. `p4vs replay` feeds captures through it.
//
// Both ways it carries records, each followed by `length` bytes of frame. A record for FRAME_STREAM_SYNC
// has no frame, and is sent back once every frame before it is finished.
#pragma once

#include "port.h"

enum { FRAME_STREAM_SYNC = 0xffff };

struct frame_record {
    u64 time; // an outgoing frame has the time of the one that caused it
    u32 length;
    u32 port;
};

void frame_stream_open(int fd);
void frame_stream_attach(struct port *port);
// Forwards one burst, unless a miss has paused the stream. Returns whether it did anything.
bool frame_stream_receive(void);
