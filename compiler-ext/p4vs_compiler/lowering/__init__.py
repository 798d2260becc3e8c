"""Lowers p4c's JSON to the small part of P4 that t4p4s compiles correctly.

That part is: unsigned 32-bit arithmetic on metadata; header fields of up to 32 bits; `if`; `select` on
constants; extract, emit, setValid and setInvalid on headers of a fixed size; and extern functions that
take only the metadata. So wide values become several words, stacks and varbits become plain headers,
actions are inlined, and tables and every other extern become calls into targets/t4p4s/glue.
"""
