"""What a frozen app needs beyond our imports: the libraries, and their declarations for cffi."""

from pathlib import Path

datas = [(str(Path(__file__).parents[1] / "_lib"), "aclnn_ops/_lib")]
hiddenimports = ["_cffi_backend", "ml_dtypes"]  # They are imported by name, on first use.
# PyInstaller would link sim's libraries into the app's library path, where they would hide CANN's.
bindepend_symlink_suppression = [
    "**/aclnn_ops/_lib/sim/lib64/*",
    "**/aclnn_ops/_lib/sim/op_api/lib/*",
]
