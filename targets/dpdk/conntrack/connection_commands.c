#include "connection_commands.h"

#include "connection_imports.h"
#include "extern_library.h"
#include "packed_connections.h"

#include <string.h>

enum { VERSION = 2, SLOTS_A_PAGE = 4096, ZONE_OF_TABLE = -1, ZONE_BY_DEFAULT = -2 };
enum operation { LIST, FLUSH, SET_LIMIT, READ_LIMITS, SET_PORT_BUDGET, READ_PORTS };
enum { EXPORT = 16, FIRST_IMPORT_STEP, LAST_IMPORT_STEP = FIRST_IMPORT_STEP + IMPORT_REMOVE };

struct request {
    u16 version, operation;
    int32_t zone; // SET_LIMIT; for SET_PORT_BUDGET, a port
    u32 limit;    // for EXPORT, a port or 0
    u32 cursor;   // LIST, FLUSH and EXPORT: 0 at first, then the last reply's
    struct {
        u64 value[TUPLE_WORDS], mask[TUPLE_WORDS];
    } directions[2];
};

struct page {
    u32 cursor; // 0 after the last
    u32 count;  // of connections that matched
    u64 now;
};

struct listed {
    struct tuple directions[2];
    u64 record[RECORD_WORDS];
    u32 helper;
    u16 ports[2];
};

struct limit {
    int32_t zone;
    u32 limit, count;
};

_Static_assert(sizeof(struct page) + SLOTS_A_PAGE * sizeof(struct listed) <= EXTERN_REPLY_BYTES, "a page must fit");
_Static_assert((ZONES + 2) * sizeof(struct limit) <= EXTERN_REPLY_BYTES, "all zones must fit");

#define APPEND(at, value) ((u8 *)memcpy(at, &(value), sizeof(value)) + sizeof(value))

static bool matches(const struct request *request, u32 end) {
    for (unsigned direction = 0; direction < 2; direction++) {
        const p4_word *words = (const p4_word *)&connections.ends[end + direction].tuple;
        for (unsigned i = 0; i < TUPLE_WORDS; i++)
            if ((words[i] ^ request->directions[direction].value[i]) & request->directions[direction].mask[i])
                return false;
    }
    return true;
}

// One that has had no reply from another port may be meant for this one.
static bool may_be_of_port(u32 end, u32 port) {
    u16 origin = connections.ends[end].port, answerer = connections.ends[end + 1].port;
    return !port || origin == port || answerer == port || origin == answerer;
}

// Forwarding waits meanwhile, so one request visits few slots.
static u8 *visit_page(const struct request *request, u8 *reply) {
    struct page page = {.now = clock_microseconds()};
    u8 *at = reply + sizeof page;
    u32 slot = request->cursor, slots = connections.ends_touched / 2;
    const u8 *last_start = reply + EXTERN_REPLY_BYTES - LONGEST_PACKED;
    for (unsigned visited = 0; visited < SLOTS_A_PAGE && slot < slots && at <= last_start; visited++, slot++) {
        u32 end = 2 * slot;
        if (!connections.ends[end].used)
            continue;
        if (connection_is_over(end)) {
            connection_remove(end);
        } else if (request->operation == EXPORT) {
            if (matches(request, end) && may_be_of_port(end, request->limit))
                at = connection_pack(end, at);
        } else if (matches(request, end)) {
            page.count++;
            struct listed listed = {.directions = {connections.ends[end].tuple, connections.ends[end + 1].tuple}};
            memcpy(listed.record, record_of(end), sizeof listed.record);
            listed.helper = role_of(end) == ROLE_RELATED ? ROLE_NONE : role_of(end);
            listed.ports[0] = connections.ends[end].port;
            listed.ports[1] = connections.ends[end + 1].port;
            if (request->operation == LIST)
                at = APPEND(at, listed);
            else
                connection_remove(end);
        }
    }
    page.cursor = slot < slots ? slot : 0;
    memcpy(reply, &page, sizeof page);
    return at;
}

static u8 *set_limit(const struct request *request, u8 *reply) {
    if (request->zone == ZONE_OF_TABLE && request->limit < CONNECTION_SLOTS)
        connections.limit = request->limit;
    else if (request->zone == ZONE_BY_DEFAULT)
        connections.default_zone_limit = request->limit;
    else if (request->zone >= 0 && request->zone < ZONES)
        connections.zones[request->zone].limit = request->limit;
    else
        return reply;
    return APPEND(reply, request->limit);
}

static u8 *read_limits(u8 *at) {
    struct limit general[] = {{ZONE_OF_TABLE, connections.limit, connections.count},
                              {ZONE_BY_DEFAULT, connections.default_zone_limit, 0}};
    at = APPEND(at, general);
    for (int zone = 0; zone < ZONES; zone++) {
        struct limit own = {zone, connections.zones[zone].limit, connections.zones[zone].count};
        if (own.limit || own.count)
            at = APPEND(at, own);
    }
    return at;
}

static u8 *set_port_budget(const struct request *request, u8 *reply) {
    if (request->zone < 0 || request->zone >= P4_PORT_LIMIT)
        return reply;
    connections.ports[request->zone].budget = request->limit;
    return APPEND(reply, request->limit);
}

size_t connection_command(const u8 *bytes, size_t length, u8 *reply) {
    struct request request;
    if (length < sizeof request)
        return 0;
    memcpy(&request, bytes, sizeof request);
    if (request.version != VERSION)
        return 0;
    if (request.operation >= FIRST_IMPORT_STEP && request.operation <= LAST_IMPORT_STEP) {
        struct import_outcome outcome =
            connections_import(request.operation - FIRST_IMPORT_STEP, bytes + sizeof request, length - sizeof request);
        return APPEND(reply, outcome) - reply;
    }
    if (length != sizeof request)
        return 0;
    switch (request.operation) {
    case EXPORT:
    case LIST:
    case FLUSH:
        return visit_page(&request, reply) - reply;
    case SET_LIMIT:
        return set_limit(&request, reply) - reply;
    case READ_LIMITS:
        return read_limits(reply) - reply;
    case SET_PORT_BUDGET:
        return set_port_budget(&request, reply) - reply;
    case READ_PORTS:
        return APPEND(reply, connections.ports) - reply;
    default:
        return 0;
    }
}
