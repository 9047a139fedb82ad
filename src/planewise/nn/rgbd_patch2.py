"""The `rgbd` network of stored checkpoints and runs that have `patch` 2. No new run builds it."""

from collections.abc import Sequence

from torch import Tensor, nn

from planewise.geometry.features import DEPTH_CHANNELS
from planewise.nn.contexts import MultiscaleModule
from planewise.nn.depth_branch import DepthBranchStage
from planewise.nn.layers import conv_norm_relu, resize_like
from planewise.nn.planeseg import PlaneSeg
from planewise.nn.rgbd import RgbdNetwork


class Patch2Network(RgbdNetwork):
    """Works on blocks of 2×2 cells, through one finer level at each end of the encoder.

    The layers' names are stored in checkpoints, and their order in a run's optimiser state.
    Its graph has one output, so it gets no up head even where a recipe asks for one.
    """

    patch = 2

    def __init__(
        self,
        stem: int = 32,
        channels: Sequence[int] = (32, 48, 96, 128),
        width: int = 32,
        patch: int = 2,
        up_head: bool = False,
    ) -> None:
        first = channels[0]
        super().__init__(first, channels, width)
        self.settings |= {"stem": stem, "patch": patch}
        self.color_stem = nn.Conv2d(3, stem, 4, patch, padding=1, bias=False)
        self.depth_stem = nn.Conv2d(DEPTH_CHANNELS, stem, 4, patch, padding=1, bias=False)
        self.stem_norm = nn.BatchNorm2d(stem)
        self.reducers[0] = conv_norm_relu(stem, first, 3, 2, bias=False)
        self.depth_branch[0] = DepthBranchStage(first, stem, 2)
        self.blocks[0] = nn.Sequential(conv_norm_relu(first, first, 3, bias=False))
        pyramid = MultiscaleModule(channels, width, smooth=False, nearest=False)
        self.planeseg = PlaneSeg(channels, width, in_pass=True, multiscale=pyramid)
        del self.head  # so that the new one comes last
        self.narrow = nn.Conv2d(width, stem, 1)
        self.detail = conv_norm_relu(stem, stem, 3, bias=False)
        self.head = nn.Conv2d(stem, 2 * patch**2, 3, padding=1)

    def head_input(self, finest: Tensor, stems: Tensor) -> Tensor:
        return self.detail(stems + resize_like(self.narrow(finest), stems))
