"""Finding a model's files, in a folder or on the hub."""

import json
from pathlib import Path
from typing import Any

from lab import starter
from labcore.engine.bundle import Origin, hash_folder
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.values import hash_json

OOD_HEAD, ADAPTER = "ood_head.pt", "adapter_config.json"

# A pattern's * matches folders too. The numbered ones are a sentence-transformers model's parts.
_DESCRIPTION = [
    "*.json",
    "*.txt",
    "*.jinja",
    "*.model",
    "model*.safetensors",
    "adapter_model.safetensors",
    OOD_HEAD,
]
_PICKLED_WEIGHTS = ["pytorch_model*.bin"]
_LONGEST_WAIT = 86_400  # seconds


def locate(source: str, revision: str | None) -> tuple[Path, Origin]:
    """A folder with the model, and its origin. A hub model is pinned to the commit that was fetched."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if revision:
            raise BadInput(f"{source} is a folder, and --revision is for hub models")
        return folder, Origin(model=folder.resolve().name)
    if source.startswith(("/", ".", "~")) or folder.exists():
        raise BadInput(f"{source} is not a folder. Name the folder that holds the model's config.json.")
    folder = _download(source, revision, _DESCRIPTION)
    if not any(folder.glob("*.safetensors")):
        _download(source, folder.name, _PICKLED_WEIGHTS)
    return folder, Origin(model=source, revision=folder.name)


def locate_backbone(source: str, revision: str | None) -> tuple[Path, Origin]:
    """The default backbone is pinned."""
    return locate(source, revision or (starter.REVISION if source == starter.BACKBONE else None))


def base_of(folder: Path) -> str | None:
    """The model that the adapter in this folder was trained on, if there is one."""
    try:
        return str.strip(json.loads((folder / ADAPTER).read_bytes())["base_model_name_or_path"])
    except FileNotFoundError:
        return None
    except ValueError, KeyError, TypeError:
        raise BadInput(f"{folder / ADAPTER} does not name its base model. Name it with --base.") from None


def identity(folder: Path, origin: Origin) -> str:
    """Names the weights."""
    return origin.revision or hash_json(hash_folder(folder))


def _download(repository: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import constants, errors, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """It waits, so that files in the cache get none."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 2})  # type: ignore[no-untyped-call]

    # A huge $HF_HUB_ETAG_TIMEOUT means "wait for ever", and overflows the poll in httpcore2 2.19.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=patterns, ignore_patterns=["[!0-9]*/*"], tqdm_class=Bar
            )
        )
    except errors.HFValidationError:
        raise BadInput(f"{repository} is neither a folder, a stored model nor a hub name") from None
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the disk's
        raise Unavailable(
            f"could not fetch {repository} from the Hugging Face hub: {str(error).strip().splitlines()[0]}\n"
            "Check the name, the revision and the network, or name a folder that holds the model."
        ) from None
