// Multicast groups. One thread writes; forwarding cores read without a lock.
#pragma once

#include "types.h"

enum { MULTICAST_GROUP_LIMIT = 1 << 16 };

struct replica {
    u16 port;
    u16 instance;
};

struct multicast_group {
    u32 count;
    struct replica replicas[];
};

const struct multicast_group *multicast_find(u16 id);
bool multicast_set(u16 id, const struct replica *replicas, u32 count);
void multicast_delete(u16 id);
