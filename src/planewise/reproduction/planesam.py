"""PlaneSAM's experiments (§4), with the figures that the paper gives."""

from typing import Any

from planewise.reproduction.plan import MAIN_DATASET, Paper, Row, Stage, Table, Way

_MEASURES = {"voi": "VOI", "ri": "RI", "sc": "SC"}
_AS_THE_PAPER = Way("ours, the paper's protocol", "planesam")
_WAYS = (_AS_THE_PAPER, Way("ours, no ground truth", "planar"))
_UNSEEN = ("matterport3d", "icl-nuim", "2d-3d-s")
_DETECTOR = Stage("detector", "planesam-paper-detector", 10)


def _model(name: str, pretrain: bool = True, **changes: Any) -> Stage:
    pretraining = Stage(f"{name}-pretrain", "planesam-paper-pretrain", 40, changes, on_masks=True)
    start = pretraining if pretrain else None
    return Stage(name, "planesam-paper", 15, changes, start, detector=_DETECTOR)


# Each model's VOI, RI and SC on ScanNet, and then on each unseen dataset.
_MODELS: dict[str, tuple[Stage | None, list[tuple[float, ...]]]] = {
    "PlaneAE": (
        None,
        [
            (1.025, 0.907, 0.791),
            (2.594, 0.741, 0.436),
            (2.263, 0.737, 0.501),
            (2.569, 0.714, 0.444),
        ],
    ),
    "PlaneTR": (
        None,
        [
            (0.767, 0.925, 0.838),
            (2.654, 0.758, 0.441),
            (1.809, 0.784, 0.603),
            (2.456, 0.724, 0.479),
        ],
    ),
    "X-PDNet": (
        None,
        [
            (1.831, 0.789, 0.623),
            (2.407, 0.788, 0.494),
            (1.918, 0.797, 0.603),
            (1.916, 0.804, 0.598),
        ],
    ),
    "BT3DPR": (None, [(0.762, 0.923, 0.839)]),
    "PlaneAC": (None, [(0.658, 0.934, 0.852)]),
    "PlaneSAM": (
        _model("planesam"),
        [
            (0.550, 0.941, 0.873),
            (1.884, 0.844, 0.597),
            (2.103, 0.816, 0.607),
            (1.159, 0.886, 0.741),
        ],
    ),
    "frozen": (
        _model("frozen", frozen=True),
        [
            (0.735, 0.918, 0.826),
            (2.091, 0.798, 0.544),
            (2.989, 0.745, 0.507),
            (1.496, 0.828, 0.651),
        ],
    ),
    "no pretraining": (
        _model("no-pretraining", pretrain=False),
        [
            (0.572, 0.932, 0.868),
            (2.029, 0.820, 0.565),
            (3.254, 0.726, 0.460),
            (1.322, 0.854, 0.703),
        ],
    ),
    "no branch": (_model("no-branch", fusion="channels"), [(1.247, 0.873, 0.739)]),
    "neither": (_model("neither", pretrain=False, fusion="channels"), [(1.295, 0.847, 0.700)]),
}
_BY_BOX_NOISE = {
    0.0: (0.227, 0.982, 0.961),
    0.1: (0.251, 0.978, 0.955),
    0.2: (0.481, 0.945, 0.892),
    0.3: (0.857, 0.886, 0.788),
}


def _tables(number: int, title: str, datasets: tuple[str, ...], *models: str) -> list[Table]:
    tables = []
    for dataset in datasets:
        place = (MAIN_DATASET, *_UNSEEN).index(dataset)
        rows = tuple(Row(name, _MODELS[name][0], _MODELS[name][1][place]) for name in models)
        tables.append(Table(number, title, dataset, _MEASURES, _WAYS, rows))
    return tables


_MAIN = (MAIN_DATASET,)
_RIVALS = ("PlaneAE", "PlaneTR", "X-PDNet")
_NOISY_BOXES = tuple(
    Row(f"{noise:.0%} noise", _MODELS["PlaneSAM"][0], quoted, noise)
    for noise, quoted in _BY_BOX_NOISE.items()
)
PLANESAM = Paper(
    "planesam",
    (
        *_tables(1, "Results", _MAIN, *_RIVALS, "BT3DPR", "PlaneAC", "PlaneSAM"),
        *_tables(2, "Results", _UNSEEN, *_RIVALS, "PlaneSAM"),
        *_tables(3, "Freezing EfficientSAM", _MAIN, "frozen", "PlaneSAM"),
        *_tables(4, "Freezing EfficientSAM", _UNSEEN, "frozen", "PlaneSAM"),
        *_tables(
            5, "Branch and pretraining", _MAIN, "neither", "no pretraining", "no branch", "PlaneSAM"
        ),
        *_tables(6, "Pretraining", _UNSEEN, "no pretraining", "PlaneSAM"),
        Table(7, "True boxes as prompts", MAIN_DATASET, _MEASURES, (_AS_THE_PAPER,), _NOISY_BOXES),
    ),
    main_tables=(1, 2),
    quick_changes={"size": [96, 96], "detector_width": 96},
)
