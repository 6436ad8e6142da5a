import os

import labcore.engine  # noqa: F401  # switches ONNX Runtime's telemetry off, so it must come first

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # threads that spin would starve the other test process
