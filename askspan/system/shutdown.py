"""Skip the garbage collection at interpreter shutdown, which takes a tenth of a short command."""

import gc
import sys


def skip_final_collection() -> None:
    """Call `gc.freeze` from `atexit`, unless torch is loaded, whose extensions would then report leaks."""
    if "torch" not in sys.modules:
        gc.freeze()
