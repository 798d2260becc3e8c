// A train is a run of frames that have one port and length, and agree in every bit that the parser reads, as those of
// a long connection do. Its first frame is parsed into a model, and the others take that over.
#pragma once

#include "buffer.h"
#include "program_code.h"

typedef u64 P4_ALIASED train_piece __attribute__((vector_size(32), aligned(1)));

enum { PIECE_BYTES = sizeof(train_piece), SHORTEST_TRAIN = 4 };

struct train {
    train_piece bytes[2], read[2]; // of the headers' start and of their end, which may overlap
    size_t second_at;
    const struct p4_packet *model;
    u16 port;
};

// A guess from where IPv4 has its destination and the ports, so that mixed bursts cost no model.
P4_INLINE bool may_be_a_train(const struct rte_mbuf *first, const struct rte_mbuf *last) {
    enum { AT = 30, BYTES = 8 };
    return first->data_len == last->data_len && first->data_len >= AT + BYTES &&
           !memcmp(buffer_data(first) + AT, buffer_data(last) + AT, BYTES);
}

// For a model that was parsed as usual. False if its headers are too short or too long.
P4_INLINE bool train_init(struct train *train, const struct p4_packet *model, u16 port) {
    size_t length = model->payload - model->frame;
    if (length < PIECE_BYTES || length > 2 * PIECE_BYTES)
        return false;
    u8 read[2 * PIECE_BYTES];
    memset(read, 0xff, sizeof read);
    p4_mark_usual_reads(model, read);
    size_t at = length - PIECE_BYTES;
    *train = (struct train){{*(const train_piece *)model->frame, *(const train_piece *)(model->frame + at)},
                            {*(const train_piece *)read, *(const train_piece *)(read + at)},
                            at,
                            model,
                            port};
    return true;
}

P4_INLINE bool is_of_train(const struct train *train, const struct rte_mbuf *frame) {
    if (frame->data_len != train->model->length || frame->port != train->port)
        return false;
    const u8 *data = buffer_data(frame);
    train_piece differences = (*(const train_piece *)data ^ train->bytes[0]) & train->read[0];
    differences |= (*(const train_piece *)(data + train->second_at) ^ train->bytes[1]) & train->read[1];
    return !(differences[0] | differences[1] | differences[2] | differences[3]);
}

// Leaves the context as the parser would.
P4_INLINE void take_after_model(struct p4_packet *p, const struct p4_packet *model, u8 *data) {
    P4_RESET(p->valid, model->valid);
    P4_RESET(p->placed, model->placed);
    P4_RESET(p->headers_moved, model->headers_moved);
    p->length = model->length;
    p->frame = data;
    p->payload = data + (model->payload - model->frame);
#pragma GCC unroll 256
    for (unsigned i = 0; i * PIECE_BYTES < P4_USUAL_METADATA_BYTES; i++)
        ((train_piece *)&p->meta)[i] = ((const train_piece *)&model->meta)[i];
#pragma GCC unroll 128
    for (unsigned header = 0; header < P4_HEADER_COUNT; header++)
        if (P4_USUAL_HEADERS & model->valid & header_bit(header))
            p->headers[header] = data + (model->headers[header] - model->frame);
}
