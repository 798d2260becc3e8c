#include "multicast.h"

#include "rcu.h"

#include <stdlib.h>

static struct multicast_group *groups[MULTICAST_GROUP_LIMIT];

const struct multicast_group *multicast_find(u16 id) {
    return P4_ACQUIRE(groups[id]);
}

static void replace(u16 id, struct multicast_group *group) {
    struct multicast_group *old = groups[id];
    if (old == group)
        return;
    P4_PUBLISH(groups[id], group);
    if (old)
        rcu_retire(old);
}

bool multicast_set(u16 id, const struct replica *replicas, u32 count) {
    struct multicast_group *group = malloc(sizeof *group + count * sizeof *replicas);
    if (!group)
        return false;
    group->count = count;
    for (u32 i = 0; i < count; i++)
        group->replicas[i] = replicas[i];
    replace(id, group);
    return true;
}

void multicast_delete(u16 id) {
    replace(id, NULL);
}
