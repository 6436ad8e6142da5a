import labcore.engine  # noqa: F401  # switches ONNX Runtime's telemetry off, so it must come first
