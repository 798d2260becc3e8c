"""A trace as text."""

from p4vs._translation import trace as tracing
from p4vs._translation.trace_text import format_trace


def trace(translator, flow, **options):
    return format_trace(tracing.trace(translator, flow, **options), translator.pipeline)
