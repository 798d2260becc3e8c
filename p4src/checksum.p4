// Incremental Internet checksums (RFC 1624). A change is a plain sum, so changes add up.

bit<32> change16(in bit<16> before, in bit<16> after) {
    return (bit<32>)(~before) + (bit<32>)after;
}

bit<32> change32(in bit<32> before, in bit<32> after) {
    return (~before >> 16) + (~before & 0xffff) + (after >> 16) + (after & 0xffff);
}

bit<32> change48(in bit<48> before, in bit<48> after) {
    bit<32> change = change16(before[47:32], after[47:32]);
    return change + change32(before[31:0], after[31:0]);
}

bit<32> change128(in bit<128> before, in bit<128> after) {
    bit<32> change = change32(before[127:96], after[127:96]);
    change = change + change32(before[95:64], after[95:64]);
    change = change + change32(before[63:32], after[63:32]);
    change = change + change32(before[31:0], after[31:0]);
    return change;
}

bit<16> adjusted(in bit<16> checksum, in bit<32> change) {
    // Adding a sum to its own halves swapped folds it, with the carry, into the high half.
    bit<32> sum = (bit<32>)(~checksum) + change;
    return ~(bit<16>)((sum + (sum << 16 | sum >> 16)) >> 16);
}
