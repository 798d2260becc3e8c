// The process that started this one leads a handover through the status socket.
//
// An order is one byte, and its answer one line, which starts with "failed" if it did:
//   c  copy to the successor, whose socket comes along: "copied"
//   m  move: "moved", and the two pauses in nanoseconds
//   r  resume: "resumed"
//   o  to the successor, open the P4Runtime address that its predecessor had: "opened"
#pragma once

struct parent_fds {
    int signals, status;
    int predecessor; // -1 unless this datapath replaces another
};

// A thread. It stops forwarding on a signal, or when the parent is gone.
void *parent_serve(void *fds);
