"""Devices, streams, graphs and arrays: thin handles to what the core keeps.

Ctrl-C, a signal handler or a finalizer can come between any two bytecodes, but not inside a C call.
So whatever must change together changes in one call of the core, and nothing here has a finalizer.
"""
