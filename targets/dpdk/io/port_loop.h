// Ports whose frames arrive on another port. They wait in one queue for the forwarding core's next turn.
#pragma once

#include <stdbool.h>

// Forwards what was waiting when it was called. Returns whether there was any.
bool loops_receive(void);
