"""Replace a file all at once, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` if the block ends without error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"Cannot write {path}: it exists, and is not an ordinary file.")
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(f"Cannot write {path}: the file is read-only.")
    temporary = target.with_name(f".histmix-{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:  # which would name the temporary file, or none
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        if temporary.exists():
            temporary.unlink()
