// The datapath process, for a program that has a main() of its own.
#pragma once

// `prepare`, unless NULL, runs once DPDK and the tables are up, before any frame is forwarded.
int datapath_main(int argc, char **argv, void (*prepare)(void));
