"""What a score is. The lab and the service both compute it here, and nowhere else."""

import os

# ONNX Runtime reads this once, on import. Every import of it in the product comes after this one.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
