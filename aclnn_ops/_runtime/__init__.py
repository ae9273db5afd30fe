"""Devices, streams, memory and arrays, on top of the binding.

Three rules keep the books right under Ctrl-C, finalizers and signal handlers. docs/architecture.md
gives the reasons.

1. The books change only inside `locks.exclusive`, which refuses a call nested in another.
2. A fact is booked before it becomes true, and a handle is owned before it exists. So the books
   are safe wherever a change is cut short.
3. Nothing has a finalizer in Python. What must be freed later hangs on a lease: see `cleanups`.
"""
