// The P4Runtime server, as the C code sees it. It serves device 1 with the compiled program loaded.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct p4runtime_options {
    const char *address;         // unix:PATH or HOST:PORT; port 0 picks a free one
    const char *interim_address; // if set, it serves only there, without TLS, until p4runtime_open()
    const char *p4info_path;
    const char *device_config_path;
    const char *private_key_path, *certificate_path, *ca_cert_path; // all three for mutual TLS, or none
};

// Returns the address that it listens on, or ends the process through fatal().
const char *p4runtime_start(const struct p4runtime_options *options);
// Serves at its address too, which a predecessor has given up. Returns why not, or NULL.
const char *p4runtime_open(void);
void p4runtime_stop(void);

#ifdef __cplusplus
}
#endif
