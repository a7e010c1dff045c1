"""What the `berth` program runs for a plugin's file. It loads the package beside it, whatever else is installed."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [each for each in sys.path if Path(each).resolve() != here]
    spec = importlib.util.spec_from_file_location("berth", here / "__init__.py")
    assert spec and spec.loader
    sys.modules["berth"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules["berth"])
    except ImportError as error:
        sys.exit(f"{sys.executable}: {error}; install pyzmq and msgpack, or name another interpreter in BERTH_PYTHON")
    importlib.import_module("berth.runner").main(sys.argv[1:])
