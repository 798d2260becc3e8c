// Ports whose frames arrive on another port. They wait for the next turn of the core that sent them.
#pragma once

#include <stdbool.h>

// Forwards what was waiting when it was called. Returns whether there was any.
bool loops_receive(void);
