"""PlaneSAM's light depth branch."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.nn import functional


class Pointwise(nn.Linear):
    """A linear layer over the channels of (B, C, H, W) maps."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class DepthBranchStage(nn.Module):
    """One linear step of the branch. The encoder adds its output before its next block.

    `previous` is the branch's width at the step before; the first step has none and no conv 3.
    """

    folded = True  # the same function for a quarter of the work

    def __init__(
        self,
        width: int,
        previous: int | None = None,
        stride: int = 1,
        layer: Callable[[int, int], nn.Conv2d | nn.Linear] = partial(nn.Conv2d, kernel_size=1),  # noqa: B008
    ) -> None:
        super().__init__()
        self.patch_embed = nn.Conv2d(previous, width, 3, stride, 1) if previous else nn.Identity()
        self.down1 = layer(width, width // 4)
        self.down2 = layer(width, width // 4)
        self.up = layer(width // 4, width)

    def forward(self, encoded: Tensor, branch: Tensor) -> Tensor:
        """(B, width, h, w) encoder features and the branch so far, to the branch's next state."""
        return self.up(self.down1(encoded) + self._narrowed(branch))

    def _narrowed(self, branch: Tensor) -> Tensor:
        conv = self.patch_embed
        if not (self.folded and isinstance(conv, nn.Conv2d)):
            return self.down2(conv(branch))
        down = self.down2.weight.flatten(1)
        kernel = (down @ conv.weight.flatten(1)).reshape(-1, conv.in_channels, 3, 3)
        bias = functional.linear(conv.bias, down, self.down2.bias)  # type: ignore[arg-type]
        return functional.conv2d(branch, kernel, bias, conv.stride, 1)
