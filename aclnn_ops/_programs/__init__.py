"""From the description of a call to its work on a device: `call`, `lowering`, `runner`."""
