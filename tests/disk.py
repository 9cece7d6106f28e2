"""A disk that a test can fill, or that kills weir in the middle of a write. The real one is not touched: see disk.c."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support import WEIR

GIB = 1 << 30


class Disk:
    """It holds `folder`, for a process that has `variables` in its environment. Its own files go beside the folder."""

    def __init__(self, folder: Path) -> None:
        self.control = folder.with_name(f"control-of-{folder.name}")
        self.control.mkdir()
        library = Path(WEIR).with_name("disk.so")
        assert library.exists(), f"make {library}"
        self.variables = {
            "LD_PRELOAD": str(library),
            "TEST_DISK": str(folder.resolve()),
            "TEST_DISK_CONTROL": str(self.control),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    @contextmanager
    def _controlled(self, name: str, text: str) -> Iterator[None]:
        (self.control / "draft").write_text(text)
        (self.control / "draft").rename(self.control / name)
        try:
            yield
        finally:
            (self.control / name).unlink(missing_ok=True)

    @contextmanager
    def having(self, free: int, size: int = 100 * GIB) -> Iterator[None]:
        """With nothing free, writes fail."""
        with self._controlled("room", f"{size} {free}"):
            yield

    @contextmanager
    def killing(self, thread: str) -> Iterator[None]:
        """RocksDB flushes on `rocksdb:high`, and compacts on `rocksdb:low`."""
        with self._controlled("kill", thread):
            yield
