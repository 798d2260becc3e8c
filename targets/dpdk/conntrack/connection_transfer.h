// Carries the whole table to the datapath that replaces this one.
#pragma once

#include "library_transfer.h"

extern const struct library_transfer connection_transfer;
