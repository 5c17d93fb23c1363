"""Settings for a process of our own, which the library would not force on someone else's."""

import atexit
import gc
import os


def prepare_process() -> None:
    # Our matrices are small: extra BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Only a fit that asks for a GPU should claim one.
    os.environ.setdefault("JAX_DEFAULT_DEVICE", "cpu")
    # Source locations serve only to debug compiled code, and take time to record.
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
    # Imports make millions of lasting objects, which the default thresholds would scan again and again.
    gc.set_threshold(500_000, 20, 20)
    atexit.register(gc.freeze)
