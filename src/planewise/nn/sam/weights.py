"""Starting points for PlaneSAM: an ImageNet ViT, SAM's decoder, and the authors' checkpoints."""

import re
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from planewise.core.errors import PlanewiseError
from planewise.core.files import reading
from planewise.nn.sam.efficient import EfficientSam
from planewise.weights.checkpoint import Checkpoint
from planewise.weights.hub import fetch_backbone

# From our names to those of SAM in transformers.
_SAM_NAMES = {
    r"prompt_encoder\.pe_layer.*": "shared_image_embedding.positional_embedding",
    "invalid_points": "not_a_point_embed",
    "point_embeddings": "point_embed.1",
    "bbox_top_left_embeddings": "point_embed.2",
    "bbox_bottom_right_embeddings": "point_embed.3",
    r"\.norm(\d)": r".layer_norm\1",
    "norm_final_attn": "layer_norm_final_attn",
    r"mlp\.layers\.0\.0": "mlp.lin1",
    r"mlp\.fc": "mlp.lin2",
    r"final_output_upscaling_layers\.0\.1": "upscale_layer_norm",
    r"final_output_upscaling_layers\.0\.0": "upscale_conv1",
    r"final_output_upscaling_layers\.1\.0": "upscale_conv2",
    r"layers\.0\.0": "proj_in",
    r"layers\.1\.0": "layers.0",
    r"\.fc\.": ".proj_out.",
}
# From the names of older torchvision releases to today's.
_DETECTOR_NAMES = {
    r"(fpn\.\w+_blocks\.\d)\.(weight|bias)": r"\1.0.\2",
    r"(rpn\.head\.conv)\.(weight|bias)": r"\1.0.0.\2",
}


def _renamed(name: str, rules: dict[str, str]) -> str:
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def start_encoder_from_vit(sam: EfficientSam) -> None:
    sam.image_encoder.load_state_dict(load_file(fetch_backbone("vit-tiny")), strict=False)
    for name, weight in sam.image_encoder.named_parameters():
        if ".down1." in name:  # so that the branch begins by passing on depth alone
            weight.data.zero_()


def start_decoder_from_sam(sam: EfficientSam) -> None:
    own = [name for name in sam.state_dict() if not name.startswith("image_encoder")]
    with safe_open(fetch_backbone("sam-vit-base"), "pt") as file:
        state = {name: file.get_tensor(_renamed(name, _SAM_NAMES)) for name in own}
    sam.load_state_dict(state, strict=False)


def read_authors_masks(path: Path) -> Checkpoint:
    """From `efficient_sam_vitt.pt` or a PlaneSAM checkpoint. It has no detector yet."""
    state = _read_state(path, "image_encoder.pos_embed", "an EfficientSAM or PlaneSAM")
    fusion = "branch" if "image_encoder.pos_embed_D" in state else "none"
    settings = {"size": [1024, 1024], "fusion": fusion, "depth": "metres"}
    settings |= {"decoder": "sam", "detector": "none"}
    weights = {f"sam.{name}": value.float().numpy() for name, value in state.items()}
    return Checkpoint("planesam", settings, [{"imported": path.name}], weights)


def read_authors_detector(path: Path) -> Checkpoint:
    """From their Faster R-CNN checkpoint. It has no mask network."""
    state = _read_state(path, "rpn.head.cls_logits.weight", "a Faster R-CNN")
    settings = {"decoder": "none", "detector": "paper"}
    weights = {
        f"detector.{_renamed(name, _DETECTOR_NAMES)}": value.numpy()
        for name, value in state.items()
    }
    return Checkpoint("planesam", settings, [{"imported": path.name}], weights)


def _read_state(path: Path, landmark: str, kind: str) -> dict[str, Tensor]:
    faults = (UnpicklingError, RuntimeError, AttributeError, KeyError, IndexError)
    with reading(path, "PyTorch file of plain tensors", *faults):
        stored = torch.load(path, "cpu", weights_only=True)
        stored = stored.get("state_dict", stored.get("model", stored))
        state = {name.removeprefix("module."): value for name, value in stored.items()}
        if landmark not in state:
            raise PlanewiseError(f"{path}: holds another model; give {kind} checkpoint")
        return {name: value.detach() for name, value in state.items()}
