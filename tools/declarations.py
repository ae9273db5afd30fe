"""Parses the C headers into a module for cffi. The build runs this, since parsing is slow.

python tools/declarations.py OUTPUT
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import cffi

HEADERS = Path(__file__).resolve().parents[1] / "headers"


def main(output: str) -> None:
    paths = [HEADERS / name for name in ("acl/acl.h", "aclnn/acl_meta.h", "opdev/op_errno.h")]
    paths += sorted(HEADERS.glob("aclnn_ops/*.h"))
    paths.append(HEADERS.parent / "src/core/interface.h")
    text = "".join(path.read_text("utf-8") for path in paths)
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    ffi = cffi.FFI()
    ffi.cdef(re.sub(r"^#.*|//.*", "", text, flags=re.MULTILINE))
    ffi.set_source("declarations", None)  # ABI mode: the module holds no machine code.
    with contextlib.redirect_stdout(io.StringIO()):
        ffi.emit_python_code(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
