#include "roles.h"

#include <netinet/in.h>
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

void role_give(u32 end, enum role_kind kind) {
    if (kind != ROLE_RELATED && connections.ends[end].tuple.protocol != (kind == ROLE_FTP ? IPPROTO_TCP : IPPROTO_UDP))
        return;
    struct role *role = calloc(1, sizeof *role + (kind == ROLE_FTP ? 2 * sizeof *role->streams : 0));
    if (!role)
        return;
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(role); // the leak check does not search the table's mapping, which points to it
#endif
    role->kind = kind;
    connections.ends[end].role = connections.ends[end ^ 1].role = role;
}

void role_inherit(u32 end) {
    struct expectation *expectation = expectation_for(&connections.ends[end].tuple);
    if (!expectation)
        return;
    role_give(end, ROLE_RELATED);
    if (connections.ends[end].role)
        connections.ends[end].role->parent = connections.ends[expectation->announcer & ~1u].tuple;
    expectation_remove(expectation);
}

void role_free(struct role *role) {
    while (!LIST_EMPTY(&role->expected))
        expectation_remove(LIST_FIRST(&role->expected));
    free(role);
}
