#include "forwarder.h"

#include "clock.h"
#include "cpu_port.h"
#include "fatal.h"
#include "frame_stream.h"
#include "libraries.h"
#include "miss_queue.h"
#include "port_loop.h"
#include "rcu.h"
#include "rota.h"
#include "turns.h"

#include <pthread.h>
#include <rte_common.h>
#include <rte_lcore.h>
#include <sys/prctl.h>
#include <unistd.h>

// In nanoseconds.
enum { IDLE_SLEEP = 100000000, IDLE_BEFORE_A_NAP = 50000, BETWEEN_IDLE_LOOKS = 10000, TIMER_SLACK = 1000 };
enum { BALANCE_PERIOD = 250000000 };
// A nap is this part of the time that the core has been idle.
enum { NAP_DIVISOR = 4 };
enum { BURSTS_A_TURN = 4 };

static struct forwarder_options settings;
static pthread_t threads[MOST_CORES];
static pid_t thread_ids[MOST_CORES];
static pthread_barrier_t all_here;
static bool stopping, reads_ports;

void forwarder_stop(void) {
    P4_PUBLISH(stopping, true);
    cpu_port_wake_all();
}

void forwarder_await_controller(void) {
    while (!miss_queue_is_enabled() && !P4_ACQUIRE(stopping))
        usleep(1000);
}

pid_t forwarder_thread_id(unsigned core) {
    return thread_ids[core];
}

void forwarder_take_cpus(void) {
    FOR_EACH_CORE(core) {
        cpu_set_t cpus = settings.any_cpu;
        if (settings.cpus[core] >= 0) {
            CPU_ZERO(&cpus);
            CPU_SET(settings.cpus[core], &cpus);
        }
        pthread_setaffinity_np(threads[core], sizeof cpus, &cpus);
    }
}

void forwarder_move_to(const cpu_set_t *cpus) {
    FOR_EACH_CORE(core) {
        pthread_setaffinity_np(threads[core], sizeof *cpus, cpus);
    }
}

void forwarder_read_ports(bool wanted) {
    reads_ports = wanted;
    forwarder_note_ports();
}

void forwarder_note_ports(void) {
    rx_queues_place();
    rotas_draw_up(reads_ports);
}

void forwarder_note_driver(void) {
    rotas_outdate();
}

static void keep_house(void) {
    static u64 balanced_at, tended_at;
    u64 now = clock_now();
    if (has_several_cores() && now - balanced_at >= BALANCE_PERIOD) {
        if (rx_queues_balance(now - balanced_at))
            rotas_outdate();
        balanced_at = now;
    }
    if (P4_LIKELY(now - tended_at < NANOSECONDS_A_SECOND))
        return;
    tended_at = now;
    for (unsigned i = 0; reads_ports && i < port_count; i++) {
        const struct port_driver *driver = P4_ACQUIRE(ports[i]->driver);
        if (driver->tend)
            driver->tend(ports[i]);
    }
}

// Returns how many had anything. Only some rounds are timed, and each of those stands for `weight`.
static unsigned offer_all(struct rx_queue *const queues[], unsigned count, unsigned weight) {
    unsigned busy = 0;
    for (unsigned i = 0; i < count; i++)
        busy += turns_offer(queues[i], has_several_cores() ? weight : 0);
    return busy;
}

// The rest of a turn costs as much as a few packets, so a few busy queues get several rounds for it.
static bool poll_all(const struct rota *rota, bool may_repeat) {
    static P4_PER_THREAD unsigned were_busy;
    unsigned rounds = may_repeat && were_busy && were_busy < BURSTS_A_TURN ? BURSTS_A_TURN / were_busy : 1;
    were_busy = offer_all(rota->polled, rota->polled_count, rounds);
    for (bool any = were_busy; any && --rounds; any = offer_all(rota->polled, rota->polled_count, 0)) {
        turns_end();
        rcu_reader_quiescent();
    }
    return were_busy;
}

// Returns whether any queue had anything.
static bool await_watched(struct rota *rota, u64 nanoseconds) {
    struct rx_queue *ready[MOST_READY];
    rcu_reader_offline();
    unsigned count = rota_wait(rota, nanoseconds, ready);
    rcu_reader_online();
    clock_tick();
    libraries_tend();
    return offer_all(ready, count, 1);
}

static u64 sleep_after(u64 idle, const struct rota *rota) {
    if (!rota->polled_count)
        return IDLE_SLEEP;
    return idle < IDLE_BEFORE_A_NAP ? 0 : RTE_MIN(idle / NAP_DIVISOR, settings.max_sleep * 1000ull);
}

static void step_aside(void) {
    ports_settle();
    pauses_leave_forwarding();
}

static void forward(void) {
    struct rota *rota = rota_of(this_core);
    u64 last_busy = 0, next_look = 0; // the second is 0 while watched queues are busy
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    pauses_enter_forwarding();
    while (!P4_ACQUIRE(stopping)) {
        if (P4_UNLIKELY(P4_ACQUIRE(pause_is_wanted))) {
            step_aside();
            pauses_enter_forwarding();
        }
        rota_refresh(rota);
        clock_tick();
        libraries_tend();
        bool busy = cpu_port_receive();
        busy |= frame_stream_receive();
        busy |= poll_all(rota, !rota->watched_count || next_look);
        miss_queue_expire();
        if (this_core == 0)
            keep_house();
        busy |= loops_receive();
        u64 until_paced = ports_pace();
        busy |= loops_receive(); // a shaper may have sent to one
        busy |= ports_send_backlogs();
        u64 sleep = busy ? 0 : RTE_MIN(until_paced, sleep_after(clock_now() - last_busy, rota));
        // A look is a system call, so polled queues are not made to wait for one at each turn.
        if (sleep || (rota->watched_count && (!rota->polled_count || clock_now() >= next_look))) {
            bool had_any = await_watched(rota, sleep);
            next_look = had_any ? 0 : clock_now() + BETWEEN_IDLE_LOOKS;
            busy |= had_any;
        }
        last_busy = busy ? clock_now() : last_busy;
        turns_end();
        rcu_reader_quiescent();
    }
    step_aside();
}

static void become_core(unsigned core) {
    this_core = core;
    thread_ids[core] = gettid();
    passes_use_own();
    ports_use_own_lanes();
    p4_compiled.use_own_counters();
    pthread_barrier_wait(&all_here);
}

static void *run_other_core(void *core) {
    if (rte_thread_register()) // for caches of its own in the buffer pools
        fatal("DPDK cannot take %u forwarding threads; give --cores fewer CPUs", core_count);
    become_core((uintptr_t)core);
    pthread_barrier_wait(&all_here);
    forward();
    rte_thread_unregister();
    return NULL;
}

static void *take_an_lcore(void *unused) {
    rte_thread_register();
    return unused;
}

// Lcore 0's cache in a buffer pool follows the pool's header, which every core reads. So a thread takes it, and ends.
static void put_first_lcore_aside(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, take_an_lcore, NULL) == 0)
        pthread_join(thread, NULL);
}

void forwarder_start(const struct forwarder_options *options) {
    settings = *options;
    rotas_init(options->stream_fd);
    threads[0] = pthread_self();
    if (has_several_cores())
        put_first_lcore_aside();
    pthread_barrier_init(&all_here, NULL, core_count);
    for (uintptr_t core = 1; core < core_count; core++)
        if (pthread_create(&threads[core], NULL, run_other_core, (void *)core))
            fatal("cannot start a thread; raise the limit on processes");
    become_core(0);
}

void forwarder_run(void) {
    if (!settings.waits_for_ports) {
        forwarder_pause();
        forwarder_take_cpus();
        forwarder_read_ports(true);
        forwarder_resume();
    }
    pthread_barrier_wait(&all_here);
    forward();
    for (unsigned core = 1; core < core_count; core++)
        pthread_join(threads[core], NULL);
}
