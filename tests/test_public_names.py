"""Every name that a released manual or today's gives can be imported and called as it says."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import planewise as pw

ROOT = Path(__file__).parent.parent
PACKAGE = Path(pw.__file__).parent
MANUAL = "\n".join(
    page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
)

# Programs rely on these, so a name stays here even if the manual stops mentioning it.
RELEASED_NAMES = {
    "planewise": "Camera Frame Plane PlanewiseError Recording Segmentation Segmenter Tracker load "
    "read_frames segment __main__",
    "planewise.datasets": "open_dataset",
    "planewise.evaluation": "Evaluation evaluate",
    "planewise.geometry.blocks": "probabilities to_blocks",
    "planewise.geometry.features": "network_inputs standardised",
    "planewise.geometry.grid": "make_grid",
    "planewise.nn": "AdaptationModule DepthBranchStage EdgeModule MultiscaleModule PlaneSeg "
    "PlaneSeg.for_timm PlaneSegNeck depth_branch edge_labels edge_loss",
    "planewise.nn.hosts": "embedding meanshift rcnn rcnn_heads recnet recnet_losses "
    "refinement solo",
    "planewise.nn.sam": "decoder detector.PaperDetector detector.SlimDetector "
    "efficient.mask_losses encoder",
    "planewise.training": "judges recipes.Recipe",
}
RELEASED = {
    f"{module}.{name}" for module, names in RELEASED_NAMES.items() for name in names.split()
}
DOCUMENTED = set(re.findall(r"(?<![\w/.-])planewise(?:\.\w+)+", MANUAL))


@pytest.mark.parametrize("path", sorted(RELEASED | DOCUMENTED))
def test_a_name_imports(path):
    assert resolve_name(path).__name__.split(".")[-1] == path.split(".")[-1]


def test_the_package_exports_its_released_names_and_no_module_hides_one():
    names = set(RELEASED_NAMES["planewise"].split()) - {"__main__"}
    assert names <= set(pw.__all__)
    assert all(callable(getattr(pw, name)) for name in names)


def test_the_source_files_that_the_manual_names_exist():
    paths = re.findall(r"`planewise/([\w/.]+)`", MANUAL)
    assert "training/recipes.py" in paths
    assert [path for path in paths if not (PACKAGE / path).exists()] == []


def test_the_calls_in_the_manuals_tables_name_real_parameters():
    calls = dict(re.findall(r"^\| `([\w.]+)\((.*?)\)`", MANUAL, re.MULTILINE))
    assert {"Frame.read", "Segmenter", "filter"} <= calls.keys()
    for name, arguments in calls.items():
        owner = "planewise:Segmentation." if hasattr(pw.Segmentation, name) else "planewise:"
        parameters = inspect.signature(resolve_name(owner + name)).parameters
        assert set(re.findall(r"(?:^|, )(\w+)", arguments)) <= parameters.keys(), name
