"""The t4p4s target: exports what t4p4s compiles, and starts the result. Private to p4vs."""
