"""The bmv2 target: finds, starts, loads and stops simple_switch_grpc. Private to p4vs."""
