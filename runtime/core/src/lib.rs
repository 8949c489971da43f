//! Loads op libraries, binds calls, and lends kernels threads and memory. It knows no Python.
