# Copies the kernels in SOURCE to TARGET, with each launch spelt so that a host compiler can parse
# it. A launch without its end_launch is left as it is, and so does not compile.
file(READ ${SOURCE} text)
string(REGEX REPLACE "([a-z_]+)<<<([^,]+), nullptr, ([^>]+)>>>([^;]+;[ \n]+end_launch)"
       "::aclnn_ops::model::launcher(\"\\1\", \\2, \\3, \\1)\\4" text "${text}")
file(WRITE ${TARGET} "#include \"model/launch.h\"\n#line 1 \"${SOURCE}\"\n${text}")
