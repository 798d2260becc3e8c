#include "connection_transfer.h"

#include "datagrams.h"
#include "packed_connections.h"

#include <stdlib.h>
#include <string.h>

enum { SLOTS_A_WORD = 64, SLOTS_AHEAD = 8, MOST_IN_A_PAGE = TRANSFER_PAGE_BYTES / sizeof(struct packed_connection) };

struct page {
    u64 version;
    u64 now; // from which the times that are left count
};

static u64 changed[CONNECTION_SLOTS / SLOTS_A_WORD];
static u32 next_slot; // of this round
static u32 *end_of;   // by the old datapath's slot

static void begin_saving(void) {
    memset(changed, 0, sizeof changed);
    memset(changed, 0xff, (connections.ends_touched / 2 + 7) / 8);
    connections.changed = changed;
    next_slot = 1;
}

// CONNECTION_SLOTS if there is none.
static u32 first_changed(u32 from) {
    for (u32 slots = connections.ends_touched / 2; from < slots; from = (from | (SLOTS_A_WORD - 1)) + 1)
        if (changed[from / SLOTS_A_WORD] >> from % SLOTS_A_WORD)
            return from + __builtin_ctzll(changed[from / SLOTS_A_WORD] >> from % SLOTS_A_WORD);
    return CONNECTION_SLOTS;
}

static u8 *save_slot(u32 slot, u8 *to) {
    changed[slot / SLOTS_A_WORD] &= ~(1ull << slot % SLOTS_A_WORD);
    if (connections.ends[2 * slot].used && !connection_is_over(2 * slot))
        return connection_pack(2 * slot, to);
    *(struct packed_connection *)to = (struct packed_connection){.slot = slot, .flags = PACKED_GONE};
    return to + sizeof(struct packed_connection);
}

static size_t save(u8 *page, bool *ends_round) {
    *(struct page *)page = (struct page){PACKED_VERSION, clock_microseconds()};
    u8 *at = page + sizeof(struct page), *last_start = page + TRANSFER_PAGE_BYTES - LONGEST_PACKED;
    u32 slot = first_changed(next_slot), ahead = slot;
    for (unsigned lead = 0; slot < CONNECTION_SLOTS && at <= last_start; slot = first_changed(slot + 1), lead--) {
        for (; lead < SLOTS_AHEAD && ahead < CONNECTION_SLOTS; ahead = first_changed(ahead + 1), lead++) {
            __builtin_prefetch(&connections.ends[2 * ahead]);
            __builtin_prefetch(&connections.ends[2 * ahead + 1]);
            __builtin_prefetch(record_of(2 * ahead));
        }
        at = save_slot(slot, at);
    }
    *ends_round = slot == CONNECTION_SLOTS;
    next_slot = *ends_round ? 1 : slot;
    return at - page;
}

static void end_saving(bool replaced) {
    connections.changed = NULL;
    if (replaced)
        datagrams_evict_all();
}

static bool needs_only_refreshing(u32 end, const struct packed_connection *packed) {
    const struct end *ends = &connections.ends[end];
    return !packed->flags && !packed->role && !ends[0].role && ends[0].nat == packed->nat &&
           ends[0].port == packed->ports[0] && tuples_equal(&ends[0].tuple, &packed->directions[0]) &&
           tuples_equal(&ends[1].tuple, &packed->directions[1]);
}

static void load_slot(const struct packed_connection *packed, u64 saved_at) {
    u32 end = end_of[packed->slot];
    if (end && needs_only_refreshing(end, packed)) {
        connection_refresh(end, packed);
    } else {
        if (end)
            connection_remove(end);
        end = end_of[packed->slot] = packed->flags & PACKED_GONE ? 0 : connection_unpack(packed);
    }
    if (end)
        record_of(end)[WORD_DEADLINE] = saved_at + packed->record[WORD_DEADLINE];
}

static void prefetch_for(const struct packed_connection *packed) {
    u32 end = end_of[packed->slot];
    __builtin_prefetch(end ? (void *)&connections.ends[end] : &connections.buckets[bucket_of(&packed->directions[0])]);
    __builtin_prefetch(end ? (void *)record_of(end) : &connections.buckets[bucket_of(&packed->directions[1])]);
    __builtin_prefetch(&connections.ends[end + 1]);
}

static const char *load(const u8 *bytes, size_t length) {
    const struct page *page = (const struct page *)bytes;
    if (length < sizeof *page || page->version != PACKED_VERSION)
        return "it keeps connections in another format";
    if (!end_of && !(end_of = calloc(CONNECTION_SLOTS, sizeof *end_of)))
        return "it has no memory for the connections";
    connections.is_loading = true;

    const struct packed_connection *found[MOST_IN_A_PAGE];
    unsigned count = 0;
    for (size_t at = sizeof *page, size; at < length; at += size) {
        const struct packed_connection *packed = (const struct packed_connection *)(bytes + at);
        if (!(size = packed_length(packed, length - at)))
            return "it cannot read the connections";
        if (!packed->slot || packed->slot >= CONNECTION_SLOTS)
            return "it has too few slots for the connections";
        found[count++] = packed;
    }
    for (unsigned i = 0; i < count; i++) {
        if (i + SLOTS_AHEAD < count)
            prefetch_for(found[i + SLOTS_AHEAD]);
        load_slot(found[i], page->now);
    }
    return NULL;
}

static void end_loading(void) {
    connections.is_loading = false;
    free(end_of);
    end_of = NULL;
}

const struct library_transfer connection_transfer = {
    .own_register = "ct_records",
    .begin_saving = begin_saving,
    .save = save,
    .end_saving = end_saving,
    .load = load,
    .end_loading = end_loading,
};
