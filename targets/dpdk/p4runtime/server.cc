#include "server.h"

#include "service.h"

#include <fstream>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <iterator>
#include <sys/stat.h>

namespace {

constexpr int kMaxRequestBytes = 64 << 20;
constexpr int kPingMs = 2000, kPingTimeoutMs = 10000;

std::unique_ptr<p4vs::Service> service;
std::unique_ptr<grpc::Server> server, interim_server;
std::shared_ptr<grpc::ServerCredentials> credentials;
std::string own_address;

std::string Contents(const char *path) {
    std::ifstream file(path, std::ios::binary);
    if (!file)
        fatal("cannot read %s", path);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::shared_ptr<grpc::ServerCredentials> Credentials(const p4runtime_options &options) {
    if (!options.private_key_path)
        return grpc::InsecureServerCredentials();
    grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    tls.pem_root_certs = Contents(options.ca_cert_path);
    tls.pem_key_cert_pairs = {{Contents(options.private_key_path), Contents(options.certificate_path)}};
    return grpc::SslServerCredentials(tls);
}

// Null if it cannot. Else `address` gets the TCP port that was picked.
std::unique_ptr<grpc::Server> Serve(std::string *address, std::shared_ptr<grpc::ServerCredentials> credentials) {
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0); // or two switches would share one port
    bool is_tcp = address->rfind("unix:", 0) != 0;
    if (is_tcp) { // or a primary whose host has vanished would keep its seat
        builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
        builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
        builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    }
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.AddListeningPort(*address, std::move(credentials), &port);
    builder.RegisterService(service.get());
    mode_t usual = umask(0177); // a unix socket is its owner's alone from the start
    std::unique_ptr<grpc::Server> made = builder.BuildAndStart();
    umask(usual);
    if (made && is_tcp)
        *address = address->substr(0, address->rfind(':') + 1) + std::to_string(port);
    return made;
}

} // namespace

const char *p4runtime_start(const p4runtime_options *options) {
    p4vs::info::P4Info p4info;
    if (!p4info.ParseFromString(Contents(options->p4info_path)))
        fatal("%s is not a P4Info", options->p4info_path);
    try {
        service = std::make_unique<p4vs::Service>(std::move(p4info), Contents(options->device_config_path));
    } catch (const p4vs::Error &error) {
        fatal("%s; make both files with one run of p4c", error.message.c_str());
    }

    own_address = options->address;
    credentials = Credentials(*options);
    if (options->interim_address) {
        std::string interim = options->interim_address;
        if (!(interim_server = Serve(&interim, grpc::InsecureServerCredentials())))
            fatal("cannot serve P4Runtime on %s", options->interim_address);
        return options->interim_address;
    }
    if (const char *fault = p4runtime_open())
        fatal("%s; give another with --p4runtime", fault);
    return own_address.c_str();
}

const char *p4runtime_open(void) {
    static std::string fault;
    if (server || (server = Serve(&own_address, credentials)))
        return nullptr;
    fault = "cannot serve P4Runtime on " + own_address + ": it is in use, or not an address of this machine";
    return fault.c_str();
}

void p4runtime_stop(void) {
    // The primary's is last, so that no standby hears of a free seat.
    for (auto *each : {&server, &interim_server}) {
        if (*each)
            (*each)->Shutdown(std::chrono::system_clock::now());
        each->reset();
    }
    service.reset();
}
