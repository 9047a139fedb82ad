"""Pretrained weights that are too large to ship, from Hugging Face or a folder of the user's."""

import hashlib
import os
from pathlib import Path

from planewise.core.errors import PlanewiseError

FOLDER_VARIABLE = "PLANEWISE_BACKBONES"
# The repository, and the SHA-256 of its model.safetensors.
BACKBONES = {
    "dinov2-small": (
        "facebook/dinov2-small",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "dinov2-base": (
        "facebook/dinov2-base",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    ),
    "resnet18": (
        "timm/resnet18.a1_in1k",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "vit-tiny": (
        "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        "fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed",
    ),
    "sam-vit-base": (
        "facebook/sam-vit-base",
        "892c410e496344e527255ccdcb2cb7244a609acb5389c7c4fdba1288f861c579",
    ),
}
_FILE = "model.safetensors"


def fetch_backbone(name: str) -> Path:
    """The checked file. The network is used only if it is neither in the folder nor cached."""
    repository, checksum = BACKBONES[name]
    folder = os.environ.get(FOLDER_VARIABLE)
    remedy = (
        f"download https://huggingface.co/{repository}/resolve/main/{_FILE}, save it as "
        f"{name}.safetensors in a folder, and set {FOLDER_VARIABLE} to that folder"
    )
    path = Path(folder, f"{name}.safetensors") if folder else _download(repository, remedy)
    if not path.is_file():
        raise PlanewiseError(f"{path}: no such file; {remedy}")
    if _checksum(path) == checksum:
        return path
    if not folder and _checksum(path := _download(repository, remedy, again=True)) == checksum:
        return path
    # In the cache, the path is a link, and deleting that would leave the damaged file.
    raise PlanewiseError(f"{path.resolve()}: fails its checksum; delete it, or {remedy}")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(repository: str, remedy: str, again: bool = False) -> Path:
    """`again` replaces a damaged file in the cache."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str) and not again:
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, _FILE, force_download=again))
    except Exception as error:  # its HTTP and storage back ends each have errors of their own
        state = "damaged in the cache" if again else "not cached"
        raise PlanewiseError(
            f"{repository}: {state}, and not downloadable ({type(error).__name__}); {remedy}"
        ) from error
