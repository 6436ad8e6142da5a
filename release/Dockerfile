# The service, without torch and without models. `release deploy` builds it; by hand, from the repository's root:
#   docker build --tag paritylab .
#   docker run --read-only --publish 127.0.0.1:8080:8080 --volume RELEASE_FOLDER:/release:ro paritylab
ARG BASE=python:3.14-slim

FROM ${BASE} AS dependencies
# A folder of wheels beside the requirements makes this step work without a network.
COPY release/requirements.txt wheel[s] /wheels/
RUN python3 -m venv /opt/venv \
    && if ls /wheels/*.whl >/dev/null 2>&1; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels; fi \
    && /opt/venv/bin/pip install --no-cache-dir --no-deps --requirement /wheels/requirements.txt \
    && /opt/venv/bin/pip uninstall --yes pip
# Never loaded: ONNX Runtime's library for C (Python's module has its own copy), its converters, and numpy's tests.
RUN cd /opt/venv/lib/python3*/site-packages \
    && rm -rf onnxruntime/capi/libonnxruntime.so* onnxruntime/quantization onnxruntime/tools onnxruntime/transformers \
        numpy/tests numpy/*/tests

FROM ${BASE}
COPY --from=dependencies /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin PYTHONPATH=/app PYTHONDONTWRITEBYTECODE=1 ORT_DISABLE_TELEMETRY=1
USER 65534:65534
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-m", "serving.health", "/run/paritylab/sock", "8080"]
CMD ["python", "-m", "serving", "/release", "--host", "0.0.0.0"]
# Last, so that a change of code builds nothing else again.
COPY labcore/__init__.py /app/labcore/
COPY labcore/engine /app/labcore/engine
COPY guards /app/guards
COPY serving /app/serving
