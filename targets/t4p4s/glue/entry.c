// With `-Wl,--wrap=main`, the process starts here: our runtime has the ports, not t4p4s's main loop.

#include "datapath.h"
#include "externs.h"
#include "fatal.h"

MARK_BUILD;

// Only the linker's option defines this name. So a link without it fails, and makes no switch that ignores us.
int __real_main(int argc, char **argv);
__attribute__((used, retain)) static int (*const needs_wrap_main)(int, char **) = __real_main;

static void prepare(void) {
    externs_init();
    if (!stages_init())
        fatal("this t4p4s lays out metadata in a way that p4vs does not know; build the switch with commit 7cd5bac");
}

__attribute__((used)) int __wrap_main(int argc, char **argv) {
    return datapath_main(argc, argv, prepare);
}
