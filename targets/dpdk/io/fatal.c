#include "fatal.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static int status_fd = STDERR_FILENO;

void status_use(int fd) {
    status_fd = fd;
}

void status_ready(const char *address) {
    dprintf(status_fd, "ready %s\n", address);
}

void fatal(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dprintf(status_fd, "error %s\n", message);
    _exit(1);
}
