"""OpenFlow 1.0, 1.3, 1.4 and 1.5 with the Nicira extensions, to and from bytes. It keeps no state."""
