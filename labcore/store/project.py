"""`lab.toml`, in the current folder."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, IPvAnyAddress, model_validator

from labcore.engine.values import Value
from labcore.store.names import NAME
from labcore.store.toml import read_value

Name = Annotated[str, Field(pattern=f"^{NAME}$")]


class Pipeline(Value):
    detector: str
    rewriter: str | None = None
    guards: tuple[str, ...] = ()
    default: bool = False

    @model_validator(mode="after")
    def _a_rewriter_is_guarded(self) -> Self:
        if self.rewriter and not self.guards:
            raise ValueError('a rewriter needs guards, such as guards = ["meaning", "readability"]')
        return self


class Target(Value):
    """Where a release runs, and how."""

    kind: Literal["process", "docker"] = "process"
    host: str | None = Field(default=None, pattern=r"^ssh://\w[^\s/]*$")
    ssh_config: Path | None = None
    path: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    listen: IPvAnyAddress = Field(default="127.0.0.1", validate_default=True)
    queue: int = Field(default=64, ge=1)
    threads_per_batch: int = Field(default=1, ge=1)
    score_log: bool = False
    start_seconds: float = Field(default=120, gt=0)
    drain_seconds: float = Field(default=120, gt=0)
    keep: int = Field(default=3, ge=2)
    python: str | None = None
    docker_socket: str = "/var/run/docker.sock"
    base: str | None = None
    wheels: Path | None = None
    memory: str | None = Field(default=None, pattern=r"^\d+[mg]$")

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        needs = {
            'kind = "process"': (self.kind == "process", ["python"]),
            'kind = "docker"': (self.kind == "docker", ["docker_socket", "base", "wheels", "memory"]),
            "a host": (self.host, ["ssh_config"]),
            "a port": (self.port, ["listen"]),
        }
        for need, (met, keys) in needs.items():
            for key in keys:
                if not met and str(getattr(self, key)) != str(type(self).model_fields[key].default):
                    raise ValueError(f"{key} needs {need}")
        return self


class Gates(Value):
    parity: bool = False
    test_set: str | None = None
    margin: float | None = Field(default=None, ge=0, le=1)
    quantised_margin: float = Field(default=0.05, ge=0, le=1)
    guards_certified: bool = False
    least_catch: float = Field(default=0.9, gt=0, lt=1)  # that a certificate must promise

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        if self.margin is not None and not self.test_set:
            raise ValueError("margin needs a test_set")
        if "least_catch" in self.model_fields_set and not self.guards_certified:
            raise ValueError("least_catch needs guards_certified = true")
        return self


class ReleaseSettings(Value):
    tolerance: float = Field(default=1e-3, ge=0)  # in log-odds; other CPUs differ by about 1e-5
    goldens: Path | None = None
    requests: Path | None = None
    live: Name | None = None  # the target whose release is the current one


class Project(Value):
    detector: str = "starter"
    store: str | None = None
    scheduler: str | None = None
    pipelines: dict[Name, Pipeline] = Field(default_factory=dict)
    targets: dict[Name, Target] = Field(default_factory=dict)
    gates: Gates = Gates()
    release: ReleaseSettings = ReleaseSettings()

    @model_validator(mode="after")
    def _one_default(self) -> Self:
        if self.pipelines and self.default_pipeline is None:
            raise ValueError("exactly one pipeline must have default = true")
        return self

    @property
    def default_pipeline(self) -> str | None:
        marked = [name for name, each in self.pipelines.items() if each.default] or list(self.pipelines)
        return marked[0] if len(marked) == 1 else None

    @classmethod
    def read(cls, path: Path = Path("lab.toml")) -> Self:
        return read_value(path, cls) if path.exists() else cls()
