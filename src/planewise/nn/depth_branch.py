"""PlaneSAM's light depth branch."""

from torch import Tensor, nn


class DepthBranchStage(nn.Module):
    """One linear step of the branch. The encoder adds its output before its next block.

    `previous` is the branch's width at the step before; the first step has none and no conv 3.
    """

    def __init__(self, width: int, previous: int | None = None, stride: int = 1) -> None:
        super().__init__()
        self.patch_embed = nn.Conv2d(previous, width, 3, stride, 1) if previous else nn.Identity()
        self.down1 = nn.Conv2d(width, width // 4, 1)
        self.down2 = nn.Conv2d(width, width // 4, 1)
        self.up = nn.Conv2d(width // 4, width, 1)

    def forward(self, encoded: Tensor, branch: Tensor) -> Tensor:
        """(B, width, h, w) encoder features and the branch so far, to the branch's next state."""
        return self.up(self.down1(encoded) + self.down2(self.patch_embed(branch)))
