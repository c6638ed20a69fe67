"""A checksum of a whole file, which is tested before HDF5 parses it: damage can make HDF5 hang.

The seal follows the end that HDF5's superblock gives, where no reader of netCDF looks.
"""

import hashlib
import io
from typing import BinaryIO

_MARK = b"\nhistmix_bayes sha256 "
_SIZE = len(_MARK) + 64
_SIGNATURE = b"\x89HDF\r\n\x1a\n\x00"  # with version 0 of the superblock, as formats 1 and 2 had
_END = slice(40, 48)  # where that superblock has the file's length
_CHUNK = 2**20


def append(content: io.BytesIO) -> None:
    """Adds the seal to the end of a file's content."""
    content.write(_seal(content, content.seek(0, io.SEEK_END)))


def is_intact(file: BinaryIO) -> bool:
    """Whether a file matches its seal. One of version 0.2.0 or earlier has none, and passes."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - _SIZE, 0))
    if (last := file.read()).startswith(_MARK):
        intact = last == _seal(file, size - _SIZE)
    else:  # if the length is not what HDF5 says, the seal itself has been damaged or cut off
        file.seek(0)
        head = file.read(_END.stop)
        intact = not head.startswith(_SIGNATURE) or int.from_bytes(head[_END], "little") == size
    file.seek(0)
    return intact


def _seal(file: BinaryIO, size: int) -> bytes:
    """The mark, and the digest of the file's first `size` bytes."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _CHUNK):
        digest.update(file.read(min(_CHUNK, size - start)))
    return _MARK + digest.hexdigest().encode()
