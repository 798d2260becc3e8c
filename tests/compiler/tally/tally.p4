// Keeps a balance for each account, and answers each deposit with a receipt.

#include <core.p4>
#include <v1model.p4>

#define ACCOUNTS 16

header deposit_t {
    bit<8> account;
    bit<16> amount;
}

header receipt_t {
    bit<4> zero;
    bit<20> balance;
    bit<32> serial;
}

struct headers_t {
    receipt_t receipt;
    deposit_t deposit;
}

struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.deposit);
        transition accept;
    }
}

control Deposit(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    register<bit<20>>(ACCOUNTS) balances;
    counter(ACCOUNTS, CounterType.packets_and_bytes) deposits;

    // Stands between the read and the write, where packets of one burst could pass each other.
    table frozen {
        key = { hdr.deposit.account : ternary @name("account"); }
        actions = { NoAction; }
    }

    apply {
        bit<32> account = (bit<32>)hdr.deposit.account;
        deposits.count(account);
        hdr.receipt = { 0, 1000, 0 };  // an account that does not exist leaves this
        balances.read(hdr.receipt.balance, account);
        if (frozen.apply().miss) {
            hdr.receipt.balance = hdr.receipt.balance + (bit<20>)hdr.deposit.amount;
            balances.write(account, hdr.receipt.balance);
        }
        std.egress_spec = std.ingress_port;
    }
}

control Stamp(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    register<bit<32>>(1) serial;

    apply {
        serial.read(hdr.receipt.serial, 0);
        serial.write(0, hdr.receipt.serial + 1);
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), NoChecksum(), Deposit(), Stamp(), NoChecksum(), Deparse()) main;
