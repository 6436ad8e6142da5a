"""Back ends that trade exactness for speed."""

import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, Protocol

from labcore.engine.bundle import Bundle
from labcore.engine.hardware import cores, has_bf16
from labcore.engine.network import BATCH_TOKENS, Logits, Network, graph_inputs
from labcore.engine.windows import Tokens


class Route(Protocol):
    @property
    def name(self) -> str:
        """Names all that the route's arithmetic depends on, besides the CPU."""

    def __call__(self, bundle: Bundle) -> Network: ...


def gpu() -> str | None:
    """The name of the one that torch would use."""
    if not shutil.which("nvidia-smi"):  # importing torch only to ask would cost seconds
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def routes() -> list[Route]:
    """The routes that this machine has, the likeliest to be fastest first."""
    found: list[Route] = []
    if gpu():
        import torch

        found.append(TorchRoute("cuda", "bfloat16" if torch.cuda.is_bf16_supported() else "float16"))
    if has_bf16() and find_spec("openvino"):
        found.append(OpenVinoRoute())
    return found


class OpenVinoRoute:
    @property
    def name(self) -> str:
        return f"openvino {version('openvino')} bf16"

    def __call__(self, bundle: Bundle) -> Network:
        return OpenVinoNetwork(bundle)


class OpenVinoNetwork:
    batch_tokens = 2 * BATCH_TOKENS  # of half the size

    def __init__(self, bundle: Bundle) -> None:
        # Importing OpenVINO's converter starts its telemetry. The package does without it if that import fails.
        sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        import openvino

        self.streams = cores()
        self._model = openvino.Core().compile_model(
            bundle.graph,
            "CPU",
            {"INFERENCE_PRECISION_HINT": "bf16", "NUM_STREAMS": self.streams, "INFERENCE_NUM_THREADS": self.streams},
        )
        self.padded = len(self._model.inputs) > 1
        self._thread = threading.local()
        # The binding sets up its tables on first use, and deadlocks if a second thread arrives meanwhile.
        self._binding = threading.Lock()

    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        with self._binding:
            if not hasattr(self._thread, "request"):
                self._thread.request = self._model.create_infer_request()
            request = self._thread.request
            request.start_async(graph_inputs(batch, self.padded))
        request.wait()
        with self._binding:
            logits: list[Logits] = request.get_output_tensor().data.tolist()
        return logits


@dataclass(frozen=True)
class TorchRoute:
    device: str
    dtype: str

    @property
    def name(self) -> str:
        where = gpu() if self.device == "cuda" else self.device
        return f"torch {version('torch')} {self.dtype} on {where}"

    def __call__(self, bundle: Bundle) -> Network:
        from lab.models.modules import load_module

        return TorchNetwork(load_module(bundle), self.device, self.dtype)


class TorchNetwork:
    streams = 1

    def __init__(self, module: Any, device: str, dtype: str) -> None:
        import torch

        self._module, self._device = module.to(device, getattr(torch, dtype)), device
        self.padded: bool = module.padded
        self.batch_tokens = BATCH_TOKENS if device == "cpu" else 32 * BATCH_TOKENS

    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        import torch

        inputs = {name: torch.from_numpy(a).to(self._device) for name, a in graph_inputs(batch, self.padded).items()}
        with torch.inference_mode():
            logits: list[Logits] = self._module(**inputs).float().tolist()
        return logits
