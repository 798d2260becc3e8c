"""Finds the statements in text as people save it: dumps, scripts and pasted terminals."""
