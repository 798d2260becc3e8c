// The datapath process. p4vs starts it; its options are not for users.

#include "buffer.h"
#include "clock.h"
#include "cpu_port.h"
#include "datapath.h"
#include "devices.h"
#include "fatal.h"
#include "forwarder.h"
#include "frame_stream.h"
#include "libraries.h"
#include "miss_queue.h"
#include "parent.h"
#include "rcu.h"
#include "server.h"
#include "table.h"

#include <getopt.h>
#include <glob.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

struct options {
    struct p4runtime_options server;
    struct forwarder_options forwarder;
    int status_fd, predecessor_fd;
    bool await_controller, lockstep, again;
    unsigned buffers;
    unsigned port_count, eal_count;
    char *ports[P4_PORT_LIMIT]; // NUMBER:LABEL=DEVICE, where an empty DEVICE is the frame stream
    char **eal;                 // what follows `--`, for DPDK
};

static struct options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"p4runtime", required_argument, NULL, 'a'},
        {"interim", required_argument, NULL, 'n'},
        {"p4info", required_argument, NULL, 'i'},
        {"device-config", required_argument, NULL, 'd'},
        {"private-key", required_argument, NULL, 'K'},
        {"certificate", required_argument, NULL, 'C'},
        {"ca-cert", required_argument, NULL, 'A'},
        {"status-fd", required_argument, NULL, 's'},
        {"stream-fd", required_argument, NULL, 'f'},
        {"core", required_argument, NULL, 'c'},
        {"max-sleep", required_argument, NULL, 'z'},
        {"buffers", required_argument, NULL, 'b'},
        {"port", required_argument, NULL, 'p'},
        {"await-controller", no_argument, NULL, 'w'},
        {"lockstep", no_argument, NULL, 'l'},
        {"again", no_argument, NULL, 'g'},
        {"predecessor-fd", required_argument, NULL, 'r'},
        {0},
    };
    struct options options = {.forwarder = {.cpus = {-1}, .stream_fd = -1}, .status_fd = -1, .predecessor_fd = -1};
    unsigned cpu_count = 0;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'a')
            options.server.address = optarg;
        else if (option == 'n')
            options.server.interim_address = optarg;
        else if (option == 'i')
            options.server.p4info_path = optarg;
        else if (option == 'd')
            options.server.device_config_path = optarg;
        else if (option == 'K')
            options.server.private_key_path = optarg;
        else if (option == 'C')
            options.server.certificate_path = optarg;
        else if (option == 'A')
            options.server.ca_cert_path = optarg;
        else if (option == 's')
            status_use(options.status_fd = atoi(optarg));
        else if (option == 'f')
            options.forwarder.stream_fd = atoi(optarg);
        else if (option == 'r')
            options.predecessor_fd = atoi(optarg);
        else if (option == 'c' && cpu_count < MOST_CORES)
            options.forwarder.cpus[cpu_count++] = atoi(optarg);
        else if (option == 'z')
            options.forwarder.max_sleep = atoi(optarg);
        else if (option == 'w')
            options.await_controller = true;
        else if (option == 'l')
            options.lockstep = true;
        else if (option == 'g')
            options.again = true;
        else if (option == 'b')
            options.buffers = atoi(optarg);
        else if (option == 'p' && options.port_count < P4_PORT_LIMIT)
            options.ports[options.port_count++] = optarg;
        else
            fatal("bad options; start the datapath with `p4vs datapath`");
    }
    if (!options.server.address || !options.server.p4info_path || !options.server.device_config_path)
        fatal("missing options; start the datapath with `p4vs datapath`");
    if (cpu_count > 1 && options.forwarder.stream_fd >= 0)
        fatal("a replay runs on one core");
    core_count = cpu_count ?: 1;
    options.forwarder.waits_for_ports = options.predecessor_fd >= 0;
    options.eal = argv + optind;
    options.eal_count = argc - optind;
    return options;
}

static void start_dpdk(char *program, const struct options *options, int core) {
    char lcores[32], megabytes[32], *arguments[options->eal_count + 4];
    // With several cores, none is to be lcore 0 (forwarder.c).
    snprintf(lcores, sizeof lcores, "--lcores=%d@%d", has_several_cores(), core);
    bool has_hugepages = true;
    for (unsigned i = 0; i < options->eal_count; i++)
        has_hugepages &= strcmp(options->eal[i], "--no-huge") != 0;
    snprintf(megabytes, sizeof megabytes, "-m%u", buffers_megabytes(options->buffers, has_hugepages));
    arguments[0] = program, arguments[1] = lcores, arguments[2] = megabytes;
    memcpy(arguments + 3, options->eal, (options->eal_count + 1) * sizeof *arguments);
    if (rte_eal_init(options->eal_count + 3, arguments) < 0)
        fatal("DPDK cannot start: %s; it needs %s MB of memory, in hugepages if a port is a PCI device",
              rte_strerror(rte_errno), megabytes + 2);
}

static void open_port(const char *specification, const struct options *options) {
    unsigned number, label;
    int device_at = 0;
    if (sscanf(specification, "%u:%u=%n", &number, &label, &device_at) < 2 || !device_at)
        fatal("bad port '%s'", specification);
    const char *fault = devices_add(number, label, specification + device_at, options->again ? OPEN_AGAIN : OPEN_NOW);
    if (fault)
        fatal("port %u: %s", label, fault);
}

// Most ports have one or more.
static void allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int block_signals(void) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &stop, SFD_CLOEXEC);
}

// Cells are touched at random, and on small pages each touch would miss the TLB.
static void put_registers_on_huge_pages(void) {
    for (unsigned i = 0; i < p4_compiled.register_count; i++) {
        const struct p4_register_info *array = &p4_compiled.registers[i];
        size_t bytes = (size_t)array->size * array->cell_bytes;
        if (bytes >= RTE_PGSIZE_2M) // then the compiler has aligned them
            madvise(array->cells, bytes, MADV_HUGEPAGE);
    }
}

static void map_counters(void) {
    for (unsigned i = 0; i < p4_compiled.counter_count; i++) {
        const struct p4_counter_info *array = &p4_compiled.counters[i];
        FOR_EACH_CORE(core) {
            if (!(array->cells[core] = map_on_node(array->size * sizeof(struct p4_counter), core_nodes[core])))
                fatal("out of memory for the counters");
        }
    }
}

static bool run_on(const cpu_set_t *cpus) {
    return pthread_setaffinity_np(pthread_self(), sizeof *cpus, cpus) == 0;
}

// A CPU outside this thread's affinity may still be had, unless it is offline or outside the cpuset.
static void check_cpu(int cpu, const cpu_set_t *allowed) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (!CPU_ISSET(cpu, allowed) && !(run_on(&only) && run_on(allowed)))
        fatal("the datapath may not run on CPU %d; give --cores CPUs that are online and in its cpuset", cpu);
}

static int node_of(int cpu) {
    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%d/node[0-9]*", cpu);
    int node = glob(pattern, 0, NULL, &found) ? ANY_NODE : atoi(strrchr(found.gl_pathv[0], 'e') + 1);
    globfree(&found);
    return node;
}

// Returns the CPUs for all other threads.
static cpu_set_t divide_cpus(struct forwarder_options *forwarder) {
    pthread_getaffinity_np(pthread_self(), sizeof forwarder->any_cpu, &forwarder->any_cpu);
    cpu_set_t others = forwarder->any_cpu;
    FOR_EACH_CORE(core) {
        core_nodes[core] = node_of(forwarder->cpus[core]);
        if (forwarder->cpus[core] < 0)
            continue;
        if (!forwarder->waits_for_ports) // else another datapath is forwarding there
            check_cpu(forwarder->cpus[core], &forwarder->any_cpu);
        CPU_CLR(forwarder->cpus[core], &others);
    }
    return CPU_COUNT(&others) ? others : forwarder->any_cpu;
}

int datapath_main(int argc, char **argv, void (*prepare)(void)) {
    struct options options = parse_options(argc, argv);
    struct parent_fds parent = {block_signals(), options.status_fd, options.predecessor_fd};

    cpu_set_t others = divide_cpus(&options.forwarder);
    int first_cpu = options.forwarder.cpus[0];
    // DPDK keeps this thread busy on the core that it is given, which a predecessor still forwards on.
    start_dpdk(argv[0], &options, first_cpu >= 0 && options.predecessor_fd < 0 ? first_cpu : sched_getcpu());
    run_on(&others); // threads inherit this, and so stay off the forwarding CPUs

    for (unsigned i = 0; i < options.port_count; i++) {
        const char *devargs = strstr(options.ports[i], "=dpdk:");
        if (devargs)
            buffers_note_device(devargs + strlen("=dpdk:"));
    }
    buffers_init(options.buffers);
    cpu_port_init();
    clock_init(options.lockstep);
    passes_init(options.lockstep);
    miss_queue_init(options.lockstep);
    frame_stream_open(options.forwarder.stream_fd);
    bool allocated = rcu_init();
    for (unsigned i = 0; i < p4_compiled.table_count; i++)
        allocated = allocated && p4_table_init(&p4_tables[i], &p4_compiled.tables[i]);
    if (!allocated)
        fatal("out of memory for the tables");
    put_registers_on_huge_pages();
    map_counters();
    forwarder_start(&options.forwarder);
    if (prepare)
        prepare();
    libraries_start();
    allow_many_files();
    if (options.predecessor_fd >= 0)
        devices_await_handover();
    for (unsigned i = 0; i < options.port_count; i++)
        open_port(options.ports[i], &options);

    pthread_t waiter;
    const char *address = p4runtime_start(&options.server);
    if (pthread_create(&waiter, NULL, parent_serve, &parent))
        fatal("cannot start a thread; raise the limit on processes");
    status_ready(address);

    if (options.await_controller)
        forwarder_await_controller();
    forwarder_run();

    pthread_join(waiter, NULL);
    p4runtime_stop();
    devices_close();
    rte_eal_cleanup();
    return 0;
}

// Weak, because t4p4s brings its own.
__attribute__((weak)) int main(int argc, char **argv) {
    return datapath_main(argc, argv, NULL);
}
