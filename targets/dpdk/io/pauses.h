// Stops all forwarding cores between two bursts, for work that no packet may see half done.
#pragma once

#include "cores.h"

// For any thread but a forwarding core. Between the two, no packet is on its way, and the caller has a clock.
void forwarder_pause(void);
void forwarder_resume(void);

typedef void forwarder_job(void *context);
// As a pause, in which the first core does the job.
void forwarder_call(forwarder_job *job, void *context);
// As a pause, in which one core after another does it.
void forwarder_call_each(forwarder_job *job, void *context);

// The cores' side.

extern bool pause_is_wanted;

// Returns once no pause is wanted.
void pauses_enter_forwarding(void);
void pauses_leave_forwarding(void);
