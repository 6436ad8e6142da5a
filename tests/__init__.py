import gc
import os

import labcore.engine  # noqa: F401  # switches ONNX Runtime's telemetry off, so it must come first

# Each of the two test processes has a core. More threads, or ones that spin, would starve the other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
gc.set_threshold(200_000)  # as the commands do
