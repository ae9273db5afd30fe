// sim's libnnopbase.so holds no code. The descriptors share their lock and counters with the rest
// of the runtime, so they live in that library, and a look-up here finds them through the link.
