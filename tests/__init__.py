import os

from labcore.engine.hardware import collect_garbage_seldom  # this import switches ONNX Runtime's telemetry off too

# Each of the two test processes has a core. More threads, or ones that spin, would starve the other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
collect_garbage_seldom()
