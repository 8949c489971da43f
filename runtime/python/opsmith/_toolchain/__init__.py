"""Turns specs and kernels into a shared library. A load from the cache imports none of this."""
