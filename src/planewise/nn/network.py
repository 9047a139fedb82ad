"""What the training loop and the runtime expect of every network."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from planewise.core.errors import PlanewiseError
from planewise.nn.devices import brain_floats, half_precision

Batch = dict[str, Tensor]


class Network(nn.Module):
    # Channels of each image that the ONNX graph takes. Without any, the model runs on PyTorch.
    graph_inputs: ClassVar[dict[str, int]] = {}
    graph_side: ClassVar[int] = 64  # of the example that is traced

    # Top-level modules that a run replaces whole if it changes the setting of the same name.
    replaceable: ClassVar[tuple[str, ...]] = ()

    settings: dict[str, Any]  # the constructor's arguments
    size: tuple[int, int]  # width and height of a training image
    backbone: nn.Module
    frozen_backbone = False  # if so, it comes from the hub and no checkpoint holds it

    def outputs(self, *images: Tensor) -> tuple[Tensor, ...]:
        """All that its graph gives: the maps first."""
        return (self(*images),)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def start_parts(self, parts: set[str], pretrained: bool) -> None:
        """Prepare the top-level modules that a run gets from no checkpoint. If `pretrained`, they
        take published weights where there are any."""

    def set_size(self, size: Sequence[int], multiple: int) -> None:
        width, height = size
        if not all(
            type(side) is int and 64 <= side <= 2048 and not side % multiple for side in size
        ):
            raise PlanewiseError(
                f"size {size}: does not fit; give [WIDTH,HEIGHT] as multiples of {multiple} "
                "from 64 to 2048"
            )
        self.size = width, height

    def freeze_backbone(self) -> None:
        self.frozen_backbone = True
        self.backbone.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_backbone:
            self.backbone.eval()
        return self

    def encode(self, batch: Batch) -> list[Tensor]:
        """The backbone's features of `color`, unless the batch brings them along."""
        features = [batch[key].permute(0, 3, 1, 2) for key in batch if key.startswith("feature")]
        color = batch["color"]
        device = color.device.type
        with (
            half_precision(device, self.frozen_backbone or not self.training),
            brain_floats(device, self.frozen_backbone and self.training),
        ):
            return [level.float() for level in features or self.backbone(color / 255)]

    def own_state(self) -> dict[str, Tensor]:
        state = self.state_dict().items()
        return {k: v for k, v in state if not (self.frozen_backbone and k.startswith("backbone."))}
