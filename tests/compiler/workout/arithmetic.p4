// One header for each type, with operands and room for results, all off the byte boundary.

#define EACH_NARROW_TYPE(X) \
    X(u1, bit<1>, 1) X(u7, bit<7>, 7) X(u13, bit<13>, 13) X(u32, bit<32>, 32) X(u63, bit<63>, 63) \
    X(u64, bit<64>, 64) X(u65, bit<65>, 65) X(u100, bit<100>, 100) \
    X(s3, int<3>, 3) X(s32, int<32>, 32) X(s64, int<64>, 64) X(s65, int<65>, 65)
#define EACH_TYPE(X) EACH_NARROW_TYPE(X) X(u128, bit<128>, 128) X(s128, int<128>, 128)

#define DECLARE(name, T, W) \
    header name##_t { \
        bit<3> order; \
        T a; T b; bit<8> n; \
        T sum; T difference; T product; T negation; T complement; T bitwise; T left; T right; \
        T least; T mean; T mixed; T from_n; T capped_sum; T capped_difference; \
        bit<128> widened; \
        bit<5> low_bits; \
    }
#define MEMBER(name, T, W) name##_t name;

EACH_TYPE(DECLARE)

struct numbers_t {
    EACH_TYPE(MEMBER)
}

#define COMPUTE(name, T, W) \
    h.name.order = (bit<1>)(h.name.a < h.name.b) ++ (bit<1>)(h.name.a == h.name.b) ++ \
                   (bit<1>)(h.name.a + h.name.b >= h.name.b); \
    h.name.sum = h.name.a + h.name.b; \
    h.name.difference = h.name.a - h.name.b; \
    h.name.product = h.name.a * h.name.b; \
    h.name.negation = -h.name.a; \
    h.name.complement = ~h.name.a; \
    h.name.bitwise = (h.name.a & h.name.b) ^ (h.name.a | ~h.name.b); \
    h.name.left = h.name.a << h.name.n; \
    h.name.right = h.name.a >> h.name.n; \
    h.name.least = h.name.a < h.name.b ? h.name.a : h.name.b; \
    h.name.mean = (h.name.a + h.name.b) >> 1; \
    h.name.mixed = (h.name.a * h.name.a - h.name.b) >> (h.name.n & 3); \
    h.name.from_n = (T)(bit<W>)h.name.n; \
    h.name.widened = (bit<128>)(int<128>)(int<W>)h.name.a; \
    h.name.low_bits = (bit<5>)(bit<W>)(h.name.a - h.name.b);
#define SATURATE(name, T, W) \
    h.name.capped_sum = h.name.a |+| h.name.b; \
    h.name.capped_difference = h.name.a |-| h.name.b;

control Arithmetic(inout numbers_t h) {
    apply {
        EACH_TYPE(COMPUTE)
        EACH_NARROW_TYPE(SATURATE)
    }
}
