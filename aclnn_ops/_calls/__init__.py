"""From a public function's operands to its launches.

`run` offers each call to the core as it is. Only if the core refuses, `staging` names the mistake,
or makes the copies that the call needs. CANN's own operators always go that way.
"""
