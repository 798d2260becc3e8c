"""Linux's word that something has changed in the host's network."""

import socket
from contextlib import suppress

LINKS = 0x001  # RTMGRP_*
ADDRESSES_AND_ROUTES = 0x010 | 0x040 | 0x100 | 0x400  # of both versions of IP


class NetworkWatch(socket.socket):
    """It can be read when anything in these groups has changed."""

    def __init__(self, groups: int) -> None:
        super().__init__(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.NETLINK_ROUTE)
        self.bind((0, groups))

    def has_news(self) -> bool:
        has_news = False
        with suppress(BlockingIOError):
            while True:
                try:
                    self.recv(1)
                except OSError as error:  # any other error means that there was more news than room
                    if isinstance(error, BlockingIOError):
                        raise
                has_news = True
        return has_news
