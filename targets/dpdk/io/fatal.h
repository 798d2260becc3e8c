// How the datapath tells the process that started it how the start went.
#pragma once

void status_use(int fd);
void status_ready(const char *address);
// Ends the process. The message is shown to the user: it names the cause and what to change.
__attribute__((noreturn, format(printf, 1, 2))) void fatal(const char *format, ...);
