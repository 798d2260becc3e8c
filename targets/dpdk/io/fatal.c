#include "fatal.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static int status_fd = STDERR_FILENO;
static bool is_ready;

void status_use(int fd) {
    status_fd = fd;
}

void status_ready(const char *address) {
    is_ready = true;
    dprintf(status_fd, "ready %s\n", address);
}

void fatal(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (is_ready) // no one reads the status any more
        status_fd = STDERR_FILENO;
    dprintf(status_fd, "error %s\n", message);
    _exit(1);
}
