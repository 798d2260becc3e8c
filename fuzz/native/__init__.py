"""The datapath under libFuzzer: frames through the generated pipeline, and requests through the P4Runtime server."""
