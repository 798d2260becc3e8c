"""The controller as a host on the underlay: it names outer headers, finds neighbours and answers them."""
