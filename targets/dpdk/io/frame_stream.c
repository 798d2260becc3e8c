#include "frame_stream.h"

#include "buffer.h"
#include "clock.h"
#include "fatal.h"
#include "libraries.h"
#include "miss_queue.h"

#include <errno.h>
#include <sys/socket.h>

enum { BUFFER_BYTES = 1 << 20 };

static int stream = -1;
static u8 input[BUFFER_BYTES], output[BUFFER_BYTES];
static size_t input_start, input_end, output_end;

void frame_stream_open(int fd) {
    stream = fd;
}

static void write_output(void) {
    for (size_t done = 0; done < output_end;) {
        ssize_t sent = send(stream, output + done, output_end - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break; // the reader is gone, and the datapath is about to be stopped
        done += sent > 0 ? sent : 0;
    }
    output_end = 0;
}

static void put_record(struct frame_record record, const u8 *data) {
    if (output_end + sizeof record + record.length > sizeof output)
        write_output();
    memcpy(output + output_end, &record, sizeof record);
    memcpy(output + output_end + sizeof record, data, record.length);
    output_end += sizeof record + record.length;
}

static unsigned transmit(struct port *port, unsigned queue P4_UNUSED, struct rte_mbuf **frames, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        put_record((struct frame_record){*buffer_capture_time(frames[i]), frames[i]->data_len, port->number},
                   buffer_data(frames[i]));
    rte_pktmbuf_free_bulk(frames, count);
    return count;
}

void frame_stream_attach(struct port *port) {
    static const struct port_driver driver = {.transmit = transmit};
    port->driver = &driver;
}

static bool read_input(void) {
    memmove(input, input + input_start, input_end - input_start);
    input_end -= input_start;
    input_start = 0;
    ssize_t got = recv(stream, input + input_end, sizeof input - input_end, MSG_DONTWAIT);
    input_end += got > 0 ? got : 0;
    return got > 0;
}

// Returns the record's frame once all of it has arrived.
static const u8 *peek_record(struct frame_record *record) {
    do {
        size_t available = input_end - input_start;
        if (available < sizeof *record)
            continue;
        memcpy(record, input + input_start, sizeof *record);
        bool known_port = record->port < P4_PORT_LIMIT && ports_by_number[record->port];
        if (record->length > MAX_FRAME_BYTES || (!known_port && record->port != FRAME_STREAM_SYNC))
            fatal("the frame stream has %u bytes for port %u, which cannot be", record->length, record->port);
        if (available >= sizeof *record + record->length)
            return input + input_start + sizeof *record;
    } while (read_input());
    return NULL;
}

bool frame_stream_receive(void) {
    struct frame_record first, record;
    const u8 *data;
    if (stream < 0 || !miss_queue_is_empty())
        return false;
    if (!(data = peek_record(&first))) {
        write_output();
        return false;
    }
    if (first.port == FRAME_STREAM_SYNC) {
        input_start += sizeof first + first.length;
        put_record(first, data);
        write_output();
        return true;
    }
    clock_note_capture(first.time);
    if (libraries_tend())
        return true; // what it sent may have missed
    struct rte_mbuf *frames[P4_BURST];
    unsigned count = 0;
    while (count < passes_burst_size() && (data = peek_record(&record)) && record.port == first.port &&
           (frames[count] = buffer_holding(data, record.length))) {
        *buffer_capture_time(frames[count++]) = record.time;
        input_start += sizeof record + record.length;
    }
    port_deliver(ports_by_number[first.port], frames, count);
    return true;
}
