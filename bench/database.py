"""The tests' private PostgreSQL, as one that waits for the disk, and the settings that put a journal there."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fake_cloud import TESTS


def of_tests(module: str) -> Any:
    if str(TESTS) not in sys.path:
        sys.path.append(str(TESTS))
    return importlib.import_module(module)


@contextmanager
def postgres(disk: Path, address: str | None = None) -> Iterator[str]:
    """Gives the line for berth.cfg. The server has its files under `disk`, and lives in the present namespace."""
    module = of_tests("postgres")
    with closing(module.Postgres(address or "127.0.0.1", durable=True, parent=disk)) as server:
        name = server.new_database()
        yield f'journal = "{server.address(name).replace("@", f":{module.PASSWORD}@")}";'
