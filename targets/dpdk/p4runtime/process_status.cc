#include "process_status.h"

#include "common.h"

extern "C" {
#include "rx_queues.h"
}

#include <fstream>
#include <sched.h>
#include <sstream>
#include <time.h>
#include <unistd.h>
#include <vector>

namespace p4vs {
namespace {

// Fields of /proc/PID/stat, counted from the one after the name.
enum { kStartTicks = 19, kResidentPages = 21, kCpu = 36 };

std::vector<double> Fields(const std::string &path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    std::istringstream words(line.substr(line.rfind(')') + 1));
    std::vector<double> numbers;
    for (std::string word; words >> word;)
        numbers.push_back(atof(word.c_str()));
    return numbers;
}

struct Thread {
    std::vector<double> status;
    double allowed_cpus = 0, run_seconds = 0, wait_seconds = 0;
};

// Its status is empty if Linux does not tell.
Thread ThreadOf(unsigned core) {
    pid_t id = forwarder_thread_id(core);
    std::string folder = "/proc/self/task/" + std::to_string(id);
    std::vector<double> status = Fields(folder + "/stat"), scheduling = Fields(folder + "/schedstat");
    cpu_set_t allowed;
    if (status.size() <= kCpu || sched_getaffinity(id, sizeof allowed, &allowed))
        return {};
    scheduling.resize(2);
    return {status, double(CPU_COUNT(&allowed)), scheduling[0] / 1e9, scheduling[1] / 1e9};
}

void Set(google::protobuf::Struct *object, const std::string &name, double number) {
    (*object->mutable_fields())[name].set_number_value(number);
}

} // namespace

void DescribeCores(google::protobuf::ListValue *list) {
    FOR_EACH_CORE(core) {
        google::protobuf::Struct *object = list->add_values()->mutable_struct_value();
        Set(object, "rx_packets", ports_received_by(core));
        auto *read = (*object->mutable_fields())["ports"].mutable_list_value();
        for (unsigned i = 0; i < port_count; i++)
            for (unsigned queue = rx_queues_read_by(core, ports[i]->number); queue; queue--)
                read->add_values()->set_number_value(ports[i]->label);
        Thread thread = ThreadOf(core);
        if (thread.status.empty())
            continue;
        Set(object, "thread", forwarder_thread_id(core));
        Set(object, "cpu", thread.status[kCpu]);
        Set(object, "allowed_cpus", thread.allowed_cpus);
        Set(object, "run_seconds", thread.run_seconds);
        Set(object, "wait_seconds", thread.wait_seconds);
    }
}

// The main thread is the first core.
void DescribeProcess(google::protobuf::Struct *object) {
    Thread first = ThreadOf(0);
    timespec used;
    if (first.status.empty() || clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used))
        return;
    Set(object, "pid", getpid());
    Set(object, "start_ticks", first.status[kStartTicks]);
    Set(object, "resident_bytes", first.status[kResidentPages] * getpagesize());
    Set(object, "cpu_seconds", used.tv_sec + used.tv_nsec / 1e9);
    Set(object, "cpu", first.status[kCpu]);
    Set(object, "allowed_cpus", first.allowed_cpus);
    double run_seconds = first.run_seconds, wait_seconds = first.wait_seconds;
    for (unsigned core = 1; core < core_count; core++) {
        Thread thread = ThreadOf(core);
        run_seconds += thread.run_seconds;
        wait_seconds += thread.wait_seconds;
    }
    Set(object, "forwarder_run_seconds", run_seconds);
    Set(object, "forwarder_wait_seconds", wait_seconds);
}

} // namespace p4vs
