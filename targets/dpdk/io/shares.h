// How ports share a bounded queue. Any port may fill its common part. Beyond that there is a reserve, of which a port
// may have half of what is still free. So a lone port can use all of the common part, and never shuts another out.
#pragma once

#include "types.h"

#define WITH_RESERVE(common) ((common) + (common) / 2)

// `total` and the port's `own` take in what is asked for.
P4_INLINE bool is_within_share(u32 common, u32 total, u32 own) {
    return total <= common || total + 2 * own <= WITH_RESERVE(common);
}
