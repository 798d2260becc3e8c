#include "handover_wire.h"

#include "clock.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

union one_fd {
    struct cmsghdr header;
    u8 room[CMSG_SPACE(sizeof(int))];
};

void handover_set_patience(int socket, unsigned seconds) {
    struct timeval patience = {.tv_sec = seconds};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

bool send_with_fd(int socket, const void *head, size_t head_length, const void *rest, size_t rest_length, int fd) {
    struct iovec parts[] = {{(void *)head, head_length}, {(void *)rest, rest_length}};
    union one_fd control = {.room = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = &control, .msg_controllen = fd < 0 ? 0 : sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)(head_length + rest_length);
}

bool receive_with_fd(int socket, void *bytes, size_t length, int *fd) {
    for (size_t got = 0; got < length;) {
        union one_fd control;
        struct msghdr message = {.msg_iov = &(struct iovec){(u8 *)bytes + got, length - got},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        ssize_t more = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
        if (more < 0 && errno == EINTR)
            continue;
        if (more <= 0)
            return false;
        if (fd && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
            memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
        got += more;
    }
    return true;
}

u64 handover_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (u64)now.tv_sec * NANOSECONDS_A_SECOND + now.tv_nsec;
}
