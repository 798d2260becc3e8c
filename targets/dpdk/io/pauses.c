#include "pauses.h"

#include "clock.h"
#include "cpu_port.h"
#include "rcu.h"

#include <pthread.h>

bool pause_is_wanted;

static pthread_mutex_t one_pause = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned forwarding; // cores
static struct {
    forwarder_job *job;
    void *context;
    unsigned next_core, end;
} call;

static void ask_for_pause(void) {
    pthread_mutex_lock(&one_pause);
    pthread_mutex_lock(&lock);
    P4_PUBLISH(pause_is_wanted, true);
    cpu_port_wake_all();
}

static void end_pause(void) {
    P4_PUBLISH(pause_is_wanted, false);
    pthread_cond_broadcast(&changed);
}

void forwarder_pause(void) {
    ask_for_pause();
    while (forwarding)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    clock_tick();
}

void forwarder_resume(void) {
    pthread_mutex_lock(&lock);
    end_pause();
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&one_pause);
}

// The last core to do the job ends the pause, so that forwarding does not wait for the caller to wake.
static void call_on(unsigned cores, forwarder_job *job, void *context) {
    ask_for_pause();
    call = (__typeof__(call)){job, context, 0, cores};
    pthread_cond_broadcast(&changed); // a core may not have left the last pause yet
    while (pause_is_wanted)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&one_pause);
}

void forwarder_call(forwarder_job *job, void *context) {
    call_on(1, job, context);
}

void forwarder_call_each(forwarder_job *job, void *context) {
    call_on(core_count, job, context);
}

static void do_job(void) {
    rcu_reader_online();
    clock_tick();
    call.job(call.context);
    rcu_reader_offline();
    if (++call.next_core == call.end)
        end_pause();
    else
        pthread_cond_broadcast(&changed);
}

void pauses_enter_forwarding(void) {
    pthread_mutex_lock(&lock);
    while (pause_is_wanted) {
        if (!forwarding && call.next_core == this_core && this_core < call.end)
            do_job();
        else
            pthread_cond_wait(&changed, &lock);
    }
    forwarding++;
    pthread_mutex_unlock(&lock);
    rcu_reader_online();
}

void pauses_leave_forwarding(void) {
    rcu_reader_offline();
    pthread_mutex_lock(&lock);
    if (!--forwarding)
        pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}
