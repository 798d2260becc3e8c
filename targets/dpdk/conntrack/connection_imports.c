#include "connection_imports.h"

#include "packed_connections.h"

static u32 clash_of(const struct packed_connection *packed) {
    if (connection_find(&packed->directions[0]))
        return REFUSED_ORIGINAL_TAKEN;
    return connection_find(&packed->directions[1]) ? REFUSED_REPLY_TAKEN : NOT_REFUSED;
}

// Packets have passed since the check, and may have taken a tuple.
static u32 add(const struct packed_connection *packed) {
    u32 refusal = packed->flags & PACKED_SHARES ? NOT_REFUSED : clash_of(packed);
    if (!refusal && !(refusal = connections_admit(packed->directions[0].zone, packed->ports[0])))
        connection_unpack(packed);
    return refusal;
}

static void remove_if_there(const struct packed_connection *packed) {
    for (u32 end = connections.buckets[bucket_of(&packed->directions[0])]; end; end = connections.ends[end].next)
        if (!(end & 1) && tuples_equal(&connections.ends[end].tuple, &packed->directions[0]) &&
            tuples_equal(&connections.ends[end + 1].tuple, &packed->directions[1]))
            return connection_remove(end);
}

struct import_outcome connections_import(enum import_step step, const u8 *bytes, size_t length) {
    struct import_outcome outcome = {0, NOT_REFUSED};
    for (size_t at = 0, size; at < length; at += size, outcome.done++) {
        const struct packed_connection *packed = (const struct packed_connection *)(bytes + at);
        if (!(size = packed_length(packed, length - at)))
            outcome.refusal = REFUSED_UNSOUND;
        else if (step == IMPORT_REMOVE)
            remove_if_there(packed);
        else
            outcome.refusal = step == IMPORT_ADD ? add(packed) : clash_of(packed);
        if (outcome.refusal)
            break;
    }
    return outcome;
}
