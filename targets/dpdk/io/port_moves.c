// DPDK devices cannot be shared, so one datapath closes them before the next opens them.

#include "forwarder.h"
#include "port.h"

#include <string.h>

struct change {
    struct port *port;
    const struct port_driver *driver;
    int device;
};

static unsigned refuse(struct port *port, struct rte_mbuf **frames P4_UNUSED, unsigned count) {
    memset(port->refusals, DROP_TX_LINK_DOWN, count);
    return 0;
}

const struct port_driver port_away = {.transmit = refuse};

static void apply(void *context) {
    const struct change *change = context;
    port_change_driver(change->port, change->driver, change->device);
    forwarder_note_ports();
}

bool ports_release_devices(void) {
    bool any = false;
    for (unsigned i = 0; i < port_count; i++) {
        if (port_devargs(ports[i]) && ports[i]->driver != &port_away) {
            int device = ports[i]->device;
            forwarder_call(apply, &(struct change){ports[i], &port_away, -1});
            port_release_dpdk(device);
            any = true;
        }
    }
    return any;
}

void ports_open_devices(void) {
    for (unsigned i = 0; i < port_count; i++) {
        if (port_devargs(ports[i]) && ports[i]->driver == &port_away) {
            struct port opened = {.label = ports[i]->label, .name = ports[i]->name}; // nothing is sent to it yet
            port_open_dpdk(&opened, port_devargs(ports[i]));
            forwarder_call(apply, &(struct change){ports[i], opened.driver, opened.device});
        }
    }
}
