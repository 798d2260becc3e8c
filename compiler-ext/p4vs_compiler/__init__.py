"""A back end from the JSON that p4c writes for v1model to C. Private to p4vs."""
