#include "interfaces.h"

#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

void interface_describe(int socket, const char *name, struct port_status *status) {
    struct ifreq answer = {0};
    snprintf(answer.ifr_name, sizeof answer.ifr_name, "%s", name);
    if (ioctl(socket, SIOCGIFHWADDR, &answer) == 0)
        memcpy(status->mac, answer.ifr_hwaddr.sa_data, sizeof status->mac);
    status->link_up = ioctl(socket, SIOCGIFFLAGS, &answer) == 0 && answer.ifr_flags & IFF_RUNNING;
    status->mtu = ioctl(socket, SIOCGIFMTU, &answer) ? 0 : answer.ifr_mtu;
    status->ifindex = ioctl(socket, SIOCGIFINDEX, &answer) ? 0 : answer.ifr_ifindex;
}

enum drop_reason interface_refusal(int error) {
    if (error == EAGAIN || error == ENOBUFS)
        return DROP_TX_QUEUE_FULL;
    if (error == ENETDOWN || error == ENXIO || error == ENODEV || error == EIO || error == EBADFD)
        return DROP_TX_LINK_DOWN;
    return error == EMSGSIZE ? DROP_TX_OVER_MTU : DROP_TX_ERROR;
}
