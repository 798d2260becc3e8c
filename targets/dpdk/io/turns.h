// The ports take turns on the forwarding core, a burst each. A port whose packets miss or search long owes the time,
// and sits out turns while other ports have frames waiting. Its own frames then wait, or are lost before they cost
// anything. With time to spare, nothing is owed.
#pragma once

#include "port.h"

// Lets the port receive, unless it must sit this turn out.
void turns_offer(struct port *port);
// Call after each turn of all the ports.
void turns_end(void);
