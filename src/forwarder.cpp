// The source of the libraries that hold no code, and only lead the loader to one that does.
// src/CMakeLists.txt says why each exists.
