#include "packed_connections.h"

#include "program.h"

#include <string.h>

_Static_assert(sizeof(struct packed_connection) == 160 && sizeof(struct packed_role) == 216, "PACKED_VERSION");

enum { NANOSECONDS_A_MICROSECOND = 1000 };

static struct packed_stream packed_stream(const struct ftp_stream *stream) {
    struct packed_stream packed = {.step_count = stream->skew.count,
                                   .before_steps = stream->skew.before_steps,
                                   .mid_line_count = stream->mid_line_count,
                                   .mid_line = {stream->mid_line[0], stream->mid_line[1]}};
    for (unsigned i = 0; i < stream->skew.count; i++) {
        packed.steps[i][0] = stream->skew.steps[i].from;
        packed.steps[i][1] = stream->skew.steps[i].total;
    }
    return packed;
}

static struct ftp_stream unpacked_stream(const struct packed_stream *packed) {
    struct ftp_stream stream = {.skew = {.count = packed->step_count, .before_steps = packed->before_steps},
                                .mid_line = {packed->mid_line[0], packed->mid_line[1]},
                                .mid_line_count = packed->mid_line_count};
    for (unsigned i = 0; i < packed->step_count; i++)
        stream.skew.steps[i] = (struct skew_step){packed->steps[i][0], packed->steps[i][1]};
    return stream;
}

static u64 left_until(u64 deadline, u64 now) {
    return deadline > now ? deadline - now : 0;
}

static unsigned pack_role(const struct role *role, struct packed_role *packed) {
    *packed = (struct packed_role){.parent = role->parent};
    for (unsigned direction = 0; role->kind == ROLE_FTP && direction < 2; direction++)
        packed->streams[direction] = packed_stream(&role->streams[direction]);
    unsigned count = 0;
    const struct expectation *each;
    LIST_FOREACH(each, &role->expected, of_parent) {
        packed->expected[count++] = (struct packed_expectation){
            .microseconds_left = left_until(each->deadline, clock_now()) / NANOSECONDS_A_MICROSECOND,
            .direction = each->announcer & 1,
            .own_port = each->own_port,
            .port = each->tuple.dst_port};
    }
    return count;
}

static size_t length_of(const struct packed_connection *packed) {
    size_t role = sizeof(struct packed_role) + packed->expectation_count * sizeof(struct packed_expectation);
    return sizeof *packed + (packed->role ? role : 0);
}

u8 *connection_pack(u32 end, u8 *to) {
    const struct end *ends = &connections.ends[end];
    struct packed_connection *packed = (struct packed_connection *)to;
    *packed = (struct packed_connection){.slot = end / 2,
                                         .nat = ends[0].nat,
                                         .role = role_of(end),
                                         .ports = {ends[0].port, ends[1].port},
                                         .directions = {ends[0].tuple, ends[1].tuple}};
    memcpy(packed->record, record_of(end), sizeof packed->record);
    packed->record[WORD_DEADLINE] = left_until(packed->record[WORD_DEADLINE], clock_microseconds());
    if (packed->role)
        packed->expectation_count = pack_role(ends[0].role, (struct packed_role *)(packed + 1));
    return to + length_of(packed);
}

static bool role_is_sound(const struct packed_connection *packed) {
    const struct packed_role *role = (const struct packed_role *)(packed + 1);
    for (unsigned direction = 0; direction < 2; direction++)
        if (role->streams[direction].step_count > SKEW_STEPS || role->streams[direction].mid_line_count > 2)
            return false;
    return packed->role <= ROLE_RELATED && packed->expectation_count <= MOST_OF_A_PARENT;
}

size_t packed_length(const struct packed_connection *packed, size_t available) {
    if (available < sizeof *packed || available < length_of(packed))
        return 0;
    bool sound = packed->ports[0] < P4_PORT_LIMIT && packed->ports[1] < P4_PORT_LIMIT && !(packed->nat & ~CT_NAT) &&
                 (!packed->role || role_is_sound(packed));
    return sound ? length_of(packed) : 0;
}

static void unpack_role(u32 end, const struct packed_connection *connection) {
    const struct packed_role *packed = (const struct packed_role *)(connection + 1);
    role_give(end, connection->role);
    struct role *role = connections.ends[end].role;
    if (!role)
        return;
    role->parent = packed->parent;
    for (unsigned direction = 0; role->kind == ROLE_FTP && direction < 2; direction++)
        role->streams[direction] = unpacked_stream(&packed->streams[direction]);
    for (unsigned i = connection->expectation_count; i-- > 0;) {
        const struct packed_expectation *each = &packed->expected[i];
        expect(&role->expected, end + (each->direction & 1), each->own_port, each->port, false);
        if (!LIST_EMPTY(&role->expected))
            expectation_shorten(LIST_FIRST(&role->expected), each->microseconds_left * NANOSECONDS_A_MICROSECOND);
    }
}

void connection_refresh(u32 end, const struct packed_connection *packed) {
    connections.ends[end + 1].port = packed->ports[1];
    memcpy(record_of(end), packed->record, sizeof packed->record);
    record_of(end)[WORD_DEADLINE] += clock_microseconds();
}

u32 connection_unpack(const struct packed_connection *packed) {
    u32 end = connection_add(&packed->directions[0], &packed->directions[1], packed->nat, packed->ports[0]);
    connection_refresh(end, packed);
    if (packed->role)
        unpack_role(end, packed);
    return end;
}
