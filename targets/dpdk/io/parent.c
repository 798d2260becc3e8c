#include "parent.h"

#include "devices.h"
#include "forwarder.h"
#include "handover.h"
#include "handover_wire.h"
#include "server.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { RETRY_MILLISECONDS = 1000 };

static bool obey(int status) {
    char order;
    int fd = -1;
    const char *fault = NULL;
    struct handover_pauses pauses;
    if (!receive_with_fd(status, &order, 1, &fd))
        return false;
    if (order == 'c' && fd >= 0) {
        if (!(fault = handover_copy(fd)))
            dprintf(status, "copied\n");
    } else if (order == 'm') {
        if (!(fault = handover_move(&pauses)))
            dprintf(status, "moved %lu %lu\n", pauses.interfaces, pauses.devices);
    } else if (order == 'r') {
        handover_resume();
        dprintf(status, "resumed\n");
    } else if (order == 'o') {
        if (!(fault = p4runtime_open()))
            dprintf(status, "opened\n");
    } else {
        fault = "the running datapath did not get its order whole; raise the limit on open files";
    }
    if (fault)
        dprintf(status, "failed %s\n", fault);
    return true;
}

void *parent_serve(void *context) {
    const struct parent_fds *fds = context;
    enum { SIGNALS, STATUS, PREDECESSOR, WATCHED };
    struct pollfd watched[] = {{fds->signals, POLLIN, 0}, {fds->status, POLLIN, 0}, {fds->predecessor, POLLIN, 0}};
    for (bool goes_on = true; goes_on;) {
        int ready = poll(watched, WATCHED, RETRY_MILLISECONDS);
        if (ready < 0) {
            goes_on = errno == EINTR;
        } else if (!ready) {
            devices_retry();
        } else if (watched[SIGNALS].revents || watched[STATUS].revents) {
            goes_on = !watched[SIGNALS].revents && obey(fds->status);
        } else if (!handover_receive(fds->predecessor)) {
            close(fds->predecessor);
            watched[PREDECESSOR].fd = -1;
        }
    }
    if (watched[PREDECESSOR].fd >= 0) // forwarding may be held, and the ports are not ours to close
        _exit(0);
    forwarder_stop();
    return NULL;
}
