"""Peak memory, in one unit for every benchmark."""

import resource
import sys


def peak_megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6  # macOS counts bytes, and Linux KiB
