#include "process_status.h"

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

} // namespace

// The main thread is the one that forwards.
void DescribeProcess(google::protobuf::Struct *object) {
    auto set = [object](const char *name, double number) {
        (*object->mutable_fields())[name].set_number_value(number);
    };
    std::string thread = "/proc/self/task/" + std::to_string(getpid());
    std::vector<double> status = Fields(thread + "/stat"), scheduling = Fields(thread + "/schedstat");
    timespec used;
    cpu_set_t allowed;
    if (status.size() <= kCpu || clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) ||
        sched_getaffinity(getpid(), sizeof allowed, &allowed))
        return;
    set("pid", getpid());
    set("start_ticks", status[kStartTicks]);
    set("resident_bytes", status[kResidentPages] * getpagesize());
    set("cpu_seconds", used.tv_sec + used.tv_nsec / 1e9);
    set("cpu", status[kCpu]);
    set("allowed_cpus", CPU_COUNT(&allowed));
    if (scheduling.size() >= 2) {
        set("forwarder_run_seconds", scheduling[0] / 1e9);
        set("forwarder_wait_seconds", scheduling[1] / 1e9);
    }
}

} // namespace p4vs
