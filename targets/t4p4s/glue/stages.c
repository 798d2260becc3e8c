// Runs the parser, the controls and the deparser that t4p4s generated. Compile it with t4p4s's own sources.

#include "stages.h"

#include "dataplane_impl.h"
#include "dpdkx_gen_extern.h"

MARK_BUILD;

// t4p4s has no header for these.
extern struct lcore_conf lcore_conf[RTE_MAX_LCORE];
void init_tables(void);
void init_table_default_actions(void);
void init_dataplane(SHORT_STDPARAMS);
void parser_state_LoweredParser_start(STDPARAMS);
void deparse_packet(SHORT_STDPARAMS);

struct staged_packet {
    packet_descriptor_t pd; // first, since an extern is given only this
    struct packet *owner;
};

static lookup_table_t **calls; // p4c wraps each run of statements in a table with no key
static parser_state_t parser_state;
static const header_instance_e numbered_headers[] = {LOWERED_HEADERS};

static struct lowered_metadata *metadata_of(const packet_descriptor_t *pd) {
    uint8_t *all = pd->headers[HDR(all_metadatas)].pointer;
    return (struct lowered_metadata *)(all + fld_infos[LOWERED_FIRST_FIELD].byte_offset);
}

struct lowered_metadata *stages_metadata(struct staged_packet *staged) {
    return metadata_of(&staged->pd);
}

bool stages_init(void) {
    init_tables();
    init_table_default_actions();
    calls = lcore_conf[rte_lcore_id()].state.tables;

    const int words = sizeof(struct lowered_metadata) / 4;
    bool in_order = LOWERED_LAST_FIELD - LOWERED_FIRST_FIELD + 1 == words;
    for (int i = 0; in_order && i < words; i++)
        in_order = fld_infos[LOWERED_FIRST_FIELD + i].byte_offset == fld_infos[LOWERED_FIRST_FIELD].byte_offset + 4 * i;
    return in_order;
}

struct staged_packet *stages_create(struct packet *owner) {
    struct staged_packet *staged = calloc(1, sizeof *staged);
    if (staged) {
        init_dataplane(&staged->pd, calls);
        staged->owner = owner;
    }
    return staged;
}

uint8_t *stages_header(const struct staged_packet *staged, unsigned header) {
    return staged->pd.headers[numbered_headers[header]].pointer;
}

const uint8_t *stages_payload(const struct staged_packet *staged) {
    return staged->pd.extract_ptr;
}

// t4p4s's own reset would clear the metadata too.
void stages_parse(struct staged_packet *staged, struct rte_mbuf *frame) {
    packet_descriptor_t *pd = &staged->pd;
    for (int header = 0; header < HEADER_COUNT; header++)
        if (header != HDR(all_metadatas))
            pd->headers[header].pointer = NULL;
    pd->is_deparse_reordering = false;
    pd->wrapper = frame;
    pd->extract_ptr = pd->data = rte_pktmbuf_mtod(frame, uint8_t *);
    pd->parsed_size = 0;
    for (metadata_of(pd)->next_state = 1; metadata_of(pd)->next_state;)
        parser_state_LoweredParser_start(pd, calls, &parser_state);
}

void stages_ingress(struct staged_packet *staged) {
    control_LoweredIngress(&staged->pd, calls, &parser_state);
}

// Where a header that is not in the frame lives.
static uint8_t *storage_for(const packet_descriptor_t *pd, int header) {
    return (uint8_t *)pd->header_tmp_storage + hdr_infos[header].byte_offset;
}

void stages_copy(struct staged_packet *copy, const struct staged_packet *original, struct rte_mbuf *frame) {
    const packet_descriptor_t *from = &original->pd;
    packet_descriptor_t *to = &copy->pd;
    to->wrapper = frame;
    to->data = rte_pktmbuf_mtod(frame, uint8_t *);
    to->extract_ptr = to->data + ((const uint8_t *)from->extract_ptr - from->data);
    to->payload_size = from->payload_size;
    to->is_deparse_reordering = from->is_deparse_reordering;
    *metadata_of(to) = *metadata_of(from);
    for (int header = 0; header < HEADER_COUNT; header++) {
        const uint8_t *at = from->headers[header].pointer;
        if (header == HDR(all_metadatas))
            continue;
        to->headers[header].size = from->headers[header].size;
        if (at == storage_for(from, header))
            to->headers[header].pointer = memcpy(storage_for(to, header), at, hdr_infos[header].byte_width);
        else
            to->headers[header].pointer = at ? to->data + (at - from->data) : NULL;
    }
}

void stages_egress(struct staged_packet *staged) {
    control_LoweredEgress(&staged->pd, calls, &parser_state);
}

// t4p4s copies each header from where it is to where it belongs, even over one that it has yet to copy.
// So they all leave the frame first. Returns their length.
static int lift_emitted_headers(packet_descriptor_t *pd) {
    int length = 0;
    for (int i = 0; i < pd->deparse_hdrinst_count; i++) {
        header_descriptor_t *header = &pd->headers[pd->header_reorder[i]];
        if (!header->pointer)
            continue;
        header->pointer = memmove(storage_for(pd, header->type), header->pointer, header->size);
        header->was_enabled_at_initial_parse = false;
        length += header->size;
    }
    return length;
}

bool stages_deparse(struct staged_packet *staged) {
    packet_descriptor_t *pd = &staged->pd;
    pd->is_deparse_reordering |= metadata_of(pd)->headers_moved;
    if (!pd->is_deparse_reordering)
        return true;
    pd->deparse_hdrinst_count = 0;
    control_LoweredDeparser(pd, calls, &parser_state);
    int growth = lift_emitted_headers(pd) + pd->payload_size - pd->wrapper->data_len;
    if (growth > pd->wrapper->data_off && !runtime_make_headroom(pd->wrapper, growth))
        return false; // t4p4s would end the process
    deparse_packet(pd, calls);
    return true;
}

// The extern functions of the lowered program.

#define EXTERN_FUNCTION(name) void EXTERNIMPL0(name)(packet_descriptor_t * pd, lookup_table_t * *tables __rte_unused)

EXTERN_FUNCTION(p4vs_apply) {
    runtime_table_apply(((struct staged_packet *)pd)->owner, metadata_of(pd));
}

EXTERN_FUNCTION(p4vs_barrier) {
    (void)pd;
}

EXTERN_FUNCTION(p4vs_call) {
    runtime_call(((struct staged_packet *)pd)->owner, metadata_of(pd));
}

// The next `index` bytes of the frame become the header that `object` numbers.
EXTERN_FUNCTION(p4vs_extract_tail) {
    header_descriptor_t *tail = &pd->headers[numbered_headers[metadata_of(pd)->object]];
    tail->pointer = pd->extract_ptr;
    tail->size = metadata_of(pd)->index;
    pd->extract_ptr += tail->size;
}

// Gives the next `index` words of the frame, with zeros past its end.
EXTERN_FUNCTION(p4vs_peek) {
    struct lowered_metadata *meta = metadata_of(pd);
    const uint8_t *at = pd->extract_ptr, *end = pd->data + pd->wrapper->data_len;
    for (uint32_t byte = 0; byte < 4 * meta->index; byte++)
        meta->data[byte / 4] = meta->data[byte / 4] << 8 | (at < end ? *at++ : 0);
}
