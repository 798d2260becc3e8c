// How a library's state reaches the datapath that replaces this one.
//
// It goes in rounds while packets still change it: the first has everything, and each later one what changed since.
// The last is made with forwarding stopped. The pages' format is the library's own, and needs a version.
#pragma once

#include "types.h"

enum { TRANSFER_PAGE_BYTES = 64 << 10 };

struct library_transfer {
    const char *own_register; // it is in the pages, and so is not copied whole; or NULL

    // In the old datapath.
    void (*begin_saving)(void);
    // Returns the page's length, which may be 0.
    size_t (*save)(u8 page[TRANSFER_PAGE_BYTES], bool *ends_round);
    // If it was `replaced`, no packet will come again.
    void (*end_saving)(bool replaced);

    // In the new one, whose clock is the old one's. Returns NULL, or why it cannot take the page.
    const char *(*load)(const u8 *page, size_t length);
    void (*end_loading)(void);
};
