"""What the one training loop needs to know about each model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from planewise.core.errors import check_choice
from planewise.nn.network import Batch
from planewise.training.data.hosts import host_batches
from planewise.training.data.matte import matte_batches
from planewise.training.data.photo import photo_batches
from planewise.training.data.planesam import plane_batches, pretraining_batches
from planewise.training.data.rgbd import rgbd_batches
from planewise.training.data.sampling import BatchSource, Sampling
from planewise.training.data.turns import varied


@dataclass(frozen=True)
class Recipe:
    model: str
    batches: Callable[[BatchSource], Iterator[Batch]]
    sampling: Sampling
    network: dict[str, Any] = field(default_factory=dict)  # settings other than the defaults
    # More of them, which a run that starts from a checkpoint takes from there.
    new_network: dict[str, Any] = field(default_factory=dict)
    optimizer: str = "muon"
    schedule: str = "linear"
    learning_rate: float = 3e-3
    tuning_share: float = 0.1  # of the learning rate, when a run starts from a trained model
    weight_decay: float = 0.05
    vary: Callable[[Batch], Batch] = dict  # alters each batch, on its device
    bfloat16: bool = False  # on a GPU; losses in metres are too coarse in it
    compiled: bool = False  # on a GPU; it takes a minute, and batches of one shape
    minutes: float | None = None  # the length is one of these two
    steps: int | None = None


_RGBD = Recipe(
    "rgbd", rgbd_batches, Sampling(5), {"up_head": True}, minutes=120, bfloat16=True, vary=varied
)
_SAM = Recipe(
    "planesam",
    plane_batches,
    Sampling(12, prompts=10, point_prompts=0.25, box_noise=0.42, varied_noise=True),
    {"learns": "both", "detector": "slim"},
    # Muon, since with Adam the linear depth branch grows tenfold at each block.
    learning_rate=2e-3,
    steps=3000,
)
_PAPER_MASKS = {"size": [1024, 1024], "depth": "metres", "fusion": "branch", "decoder": "sam"}
_PAPER_SAMPLING = Sampling(12, pass_size=6, augment=False, horizontal_flips=True, small_planes=True)
# The papers count epochs. These steps are those epochs over the papers' own datasets.
_PAPER_SAM = replace(
    _SAM,
    sampling=_PAPER_SAMPLING,
    network=_PAPER_MASKS | {"learns": "masks"},
    optimizer="adam",
    schedule="cosine",
    learning_rate=1e-4,
    tuning_share=1,
    weight_decay=0.01,
    steps=15 * 50_000 // 12,
)
_PAPER_HOST = {"backbone": "resnet101", "size": [640, 480], "width": 256}
_PAIRS = partial(host_batches, pairs=True)

RECIPES = {
    "rgbd": _RGBD,
    "rgbd-gpu": replace(
        _RGBD, sampling=Sampling(8, replay=32), learning_rate=4e-3, minutes=16, compiled=True
    ),
    "photo": Recipe(
        "photo", photo_batches, Sampling(8, rendered=0.15), weight_decay=0.1, steps=7000
    ),
    "matte": Recipe(
        "matte", matte_batches, Sampling(16, rendered=0.4), learning_rate=6e-3, steps=8000
    ),
    "planesam": _SAM,
    "planesam-pretrain": replace(
        _SAM,
        batches=pretraining_batches,
        sampling=replace(_SAM.sampling, box_noise=0.1),
        network={"learns": "masks"},
        steps=150,
    ),
    "planesam-paper": _PAPER_SAM,
    "planesam-paper-pretrain": replace(
        _PAPER_SAM,
        batches=pretraining_batches,
        sampling=replace(_PAPER_SAMPLING, box_noise=0, horizontal_flips=False),
        steps=40 * 80_000 // 12,
    ),
    "planesam-paper-detector": replace(
        _PAPER_SAM,
        sampling=replace(_PAPER_SAMPLING, batch_size=8, pass_size=2),
        network={"detector": "paper", "learns": "detector"},
        new_network={"size": [1024, 1024], "depth": "metres"},
        optimizer="sgd",
        learning_rate=0.02,
        weight_decay=1e-4,
        steps=10 * 50_000 // 8,
    ),
    "planeembedding": Recipe(
        "planeembedding", host_batches, Sampling(4), learning_rate=4e-3, minutes=15
    ),
    "planercnn": Recipe("planercnn", _PAIRS, Sampling(4), learning_rate=4e-3, minutes=15),
    "planerecnet": Recipe("planerecnet", host_batches, Sampling(4), learning_rate=4e-3, minutes=15),
    "planeembedding-paper": Recipe(
        "planeembedding",
        host_batches,
        Sampling(16, augment=False),
        {"backbone": "resnet101s", "width": 64, "stride": 1, "coordinates": False},
        optimizer="adam",
        schedule="constant",
        learning_rate=1e-4,
        tuning_share=1,
        weight_decay=1e-5,
        steps=10 * 32_229 // 16,
    ),
    "planercnn-paper": Recipe(
        "planercnn",
        _PAIRS,
        Sampling(16, pass_size=2, augment=False),
        _PAPER_HOST,
        optimizer="sgd",
        schedule="constant",
        learning_rate=16 * 1e-5,  # the paper sums the gradients of 16 images, where we average them
        tuning_share=1,
        weight_decay=1e-4,
        steps=10 * 32_229 // 16,
    ),
    "planerecnet-paper": Recipe(
        "planerecnet",
        host_batches,
        Sampling(8, pass_size=2, vertical_flips=True),
        _PAPER_HOST,
        optimizer="adam",
        schedule="steps",
        learning_rate=1e-4,
        tuning_share=1,
        weight_decay=0,
        steps=125_000,
    ),
}


def find_recipe(name: str) -> Recipe:
    check_choice("recipe", name, RECIPES)
    return RECIPES[name]
