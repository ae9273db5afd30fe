"""Asks what a library exports without loading it.

Loading runs its code and may fail, and a look-up on a loaded library also finds the symbols of the
libraries that it needs.
"""

import mmap
import struct
from pathlib import Path

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian.
_DYNAMIC_SYMBOLS = 11
_HEADER = struct.Struct("<6s34xQ12xH")  # The magic, and the offset and number of the sections.
_SECTION = struct.Struct("<4xI16xQQI20x")  # Its kind, offset, size and linked section.
_SYMBOL = struct.Struct("<I2xH16x")  # Its name's offset, and its section; 0 if it is imported.


def _read_symbols(path: Path) -> tuple[bytes, bytes]:
    """Return a library's dynamic symbols and their names, or nothing for any other file."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
            magic, table, count = _HEADER.unpack_from(image)
            sections = list(_SECTION.iter_unpack(image[table : table + count * _SECTION.size]))
            for kind, offset, size, link in sections if magic == _MAGIC else []:
                if kind == _DYNAMIC_SYMBOLS:
                    _, start, length, _ = sections[link]
                    symbols = image[offset : offset + size]
                    return symbols[: len(symbols) - len(symbols) % _SYMBOL.size], image[
                        start : start + length
                    ]
    except (OSError, ValueError, IndexError, struct.error):  # It is missing, empty or cut short.
        pass
    return b"", b""


def exports(path: Path, symbol: str) -> bool:
    """Tell whether a library itself defines the symbol."""
    symbols, names = _read_symbols(path)
    name = symbol.encode() + b"\0"
    return name in names and any(
        section and names.startswith(name, at) for at, section in _SYMBOL.iter_unpack(symbols)
    )


def needs(path: Path, *libraries: str) -> bool:
    """Tell whether a library is linked against any of these. Their names are among its symbols'."""
    names = _read_symbols(path)[1]
    return any(b"\0%s\0" % library.encode() in names for library in libraries)
