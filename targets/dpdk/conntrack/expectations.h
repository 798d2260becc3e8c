// Connections that a control connection has announced, and that have not begun yet.
//
// An expectation ends when its connection is committed, when its parent ends, or when it times out.
// When a parent or the table has too many, the oldest goes.
#pragma once

#include "connections.h"

#include <sys/queue.h>

enum { MOST_OF_A_PARENT = 8 };

struct expectation {
    struct tuple tuple; // with no source port
    u32 announcer;      // the parent's end whose sender is to get the connection
    u16 own_port;       // on which that host waits
    u64 deadline;
    LIST_ENTRY(expectation) in_bucket, of_parent;
    TAILQ_ENTRY(expectation) by_age;
};

LIST_HEAD(expectation_list, expectation);

extern u32 expectation_count;

// Expects the other side of the parent to connect to the announcer. Returns the port that it must be told, which is
// `port` unless that is taken and `may_move`. `siblings` are the parent's.
u16 expect(struct expectation_list *siblings, u32 announcer, u16 own_port, u16 port, bool may_move);
struct expectation *expectation_for(const struct tuple *tuple);
// For one that began elsewhere.
void expectation_shorten(struct expectation *expectation, u64 nanoseconds_left);
void expectation_remove(struct expectation *expectation);
void expectations_expire(void);
