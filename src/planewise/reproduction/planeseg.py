"""PlaneSeg's experiments (§IV), with the figures that the paper gives."""

import math
from typing import Any

from planewise.evaluation.curves import DEPTH_AXIS, WIDTH_AXIS, Panel
from planewise.metrics.detection import SIZE_BUCKETS
from planewise.reproduction.plan import MAIN_DATASET, Figure, Paper, Row, Scores, Stage, Table, Way

_EPOCHS = 10
_RAW = Way("ours, raw masks", "all", raw_masks=True)
_WAYS = (_RAW, Way("ours, finished", "all"))
_PARTITION = {"voi": "VOI", "ri": "RI", "sc": "SC"}
_AP = {"ap_0.3": "AP 0.3", "ap_0.6": "AP 0.6", "ap_0.9": "AP 0.9"}
_RECALL = {"plane_recall_by_depth": "planes", "pixel_recall_by_depth": "pixels"}
_DEPTH = {"rel": "Rel", "log10": "log10", "rmse": "RMSE"}
_DEPTH |= {f"delta{power}": f"1.25^{power}" for power in (1, 2, 3)}


def _stage(host: str, **changes: Any) -> Stage:
    """Its name follows from its settings, so that tables share their runs."""
    name = "-".join([host, *(f"{setting}={value}" for setting, value in changes.items())])
    return Stage(name, f"{host}-paper", _EPOCHS, changes)


def _variant(title: str, quoted: tuple[float, ...], **changes: Any) -> Row:
    return Row(title, _stage("planercnn", **changes), quoted)


_HOSTS = {
    f"{host}{ending}": _stage(host.lower(), **changes)
    for host in ("PlaneEmbedding", "PlaneRCNN", "PlaneRecNet")
    for ending, changes in (("", {"variant": "C"}), (" + PlaneSeg", {}))
}
# A row for each of those.
_ON_SCANNET = (
    (1.633, 0.849, 0.680, 0.072, 0.165, 0.224, 0.249, 0.373),
    (1.360, 0.886, 0.757, 0.128, 0.250, 0.297, 0.323, 0.466),
    (2.011, 0.853, 0.605, 0.253, 0.331, 0.348, 0.367, 0.633),
    (1.964, 0.863, 0.620, 0.255, 0.343, 0.363, 0.380, 0.643),
    (2.534, 0.823, 0.541, 0.419, 0.497, 0.510, 0.599, 0.743),
    (2.458, 0.833, 0.549, 0.432, 0.513, 0.528, 0.613, 0.766),
)
_ON_NYU = (
    (1.815, 0.838, 0.700, 0.203, 0.084, 0.691, 0.673, 0.912, 0.978),
    (1.684, 0.856, 0.741, 0.191, 0.081, 0.645, 0.692, 0.925, 0.990),
    (2.243, 0.818, 0.380, 0.203, 0.084, 0.691, 0.673, 0.912, 0.978),
    (2.160, 0.824, 0.385, 0.191, 0.081, 0.645, 0.692, 0.925, 0.982),
    (1.961, 0.812, 0.371, 0.194, 0.082, 0.679, 0.685, 0.919, 0.980),
    (math.nan, 0.816, 0.379, 0.178, 0.079, 0.634, 0.709, 0.931, 0.984),
)
_WHOLE = _variant("PlaneSeg", _ON_SCANNET[3][:6])
_NO_PAIRS = {"pairwise": False}
_NO_STEPS = {"step_down": False}
_C5 = {"with_c5": True}
_VARIANTS = (
    _WHOLE,
    _variant("with C5", (1.968, 0.863, 0.618, 0.181, 0.250, 0.332), **_C5),
    _variant("no pairs", (1.980, 0.863, 0.615, 0.180, 0.247, 0.328), **_NO_PAIRS),
    _variant("no step-down", (1.969, 0.863, 0.617, 0.165, 0.235, 0.320), **_NO_STEPS),
    _variant("C5, no step-down", (2.005, 0.859, 0.610, 0.180, 0.253, 0.335), **_C5, **_NO_STEPS),
    _variant("C5, no pairs", (1.990, 0.861, 0.613, 0.166, 0.237, 0.323), **_C5, **_NO_PAIRS),
    _variant(
        "no pairs or step-down",
        (2.041, 0.856, 0.602, 0.164, 0.233, 0.314),
        **_NO_PAIRS,
        **_NO_STEPS,
    ),
    _variant(
        "all three", (2.030, 0.855, 0.603, 0.156, 0.228, 0.320), **_C5, **_NO_PAIRS, **_NO_STEPS
    ),
)
_MODULES = (
    _variant("plain", (2.196, 0.846, 0.569, 0.170, 0.244, 0.261), variant="plain"),
    _variant("E", (2.187, 0.848, 0.572, 0.196, 0.258, 0.272), variant="E"),
    _variant("E+C", (1.980, 0.862, 0.615, 0.222, 0.328, 0.355), variant="E+C"),
    _WHOLE._replace(title="E+C+R"),
)
_EDGE_LOSSES = (
    _variant("edge pixels", (1.996, 0.861, 0.613, 0.252, 0.332, 0.350), positive_only=True),
    _WHOLE._replace(title="all pixels"),
)
_MULTISCALE = {
    "none": _stage("planercnn", variant="E"),
    "PSP": _stage("planercnn", multiscale="psp"),
    "ASPP": _stage("planercnn", multiscale="aspp"),
    "PlaneSeg": _stage("planercnn"),
}
# A row for each of those: the three APs, mAP, mAR and mean IoU.
_BY_SIZE = {
    "all": (
        (0.196, 0.258, 0.272, 0.559, 0.475, 0.352),
        (0.208, 0.300, 0.326, 0.663, 0.520, 0.431),
        (0.241, 0.317, 0.330, 0.642, 0.523, 0.416),
        (0.255, 0.323, 0.363, 0.661, 0.535, 0.439),
    ),
    "small": (
        (0.001, 0.001, 0.001, 0.050, 0.095, 0.019),
        (0.006, 0.010, 0.010, 0.084, 0.142, 0.037),
        (0.007, 0.010, 0.010, 0.081, 0.114, 0.036),
        (0.008, 0.012, 0.013, 0.091, 0.154, 0.042),
    ),
    "medium": (
        (0.042, 0.058, 0.058, 0.195, 0.526, 0.106),
        (0.074, 0.105, 0.105, 0.249, 0.617, 0.141),
        (0.076, 0.109, 0.109, 0.240, 0.617, 0.137),
        (0.083, 0.121, 0.121, 0.250, 0.633, 0.145),
    ),
    "large": (
        (0.404, 0.518, 0.540, 0.397, 0.872, 0.250),
        (0.361, 0.505, 0.541, 0.429, 0.880, 0.280),
        (0.433, 0.537, 0.552, 0.411, 0.881, 0.267),
        (0.441, 0.555, 0.581, 0.415, 0.887, 0.278),
    ),
}


def _rows(stages: dict[str, Stage], quoted: tuple[tuple[float, ...], ...]) -> tuple[Row, ...]:
    return tuple(
        Row(*named, figures) for named, figures in zip(stages.items(), quoted, strict=True)
    )


def _trimap_panels(scores: Scores) -> list[Panel]:
    """For each way of scoring and each host, with and without the plug-in."""
    panels = []
    for way in _WAYS:
        rows = [row for row, own in scores if own == way]
        for pair in zip(rows[::2], rows[1::2], strict=True):
            curves = {row.title: scores[row, way]["curves"]["trimap_either"] for row in pair}
            panels.append(Panel(f"Trimap accuracy: {way.title}", WIDTH_AXIS, curves))
    return panels


def _recall_panels(scores: Scores) -> list[Panel]:
    panels = []
    for kind in ("pixel", "plane"):
        for size in SIZE_BUCKETS:
            key = f"{kind}_recall_by_depth_{size}"
            curves = {row.title: summary["curves"][key] for (row, _), summary in scores.items()}
            panels.append(Panel(f"Per-{kind} recall, {size} planes", DEPTH_AXIS, curves))
    return panels


def _size_table(size: str) -> Table:
    ending = "" if size == "all" else f"_{size}"
    measures = {key + ending: title for key, title in _AP.items()}
    measures |= {f"map_{size}": "mAP", f"mar_{size}": "mAR", f"mean_iou{ending}": "mIoU"}
    title = f"Multiscale modules, {size} planes"
    rows = _rows(_MULTISCALE, _BY_SIZE[size])
    figure = Figure(7, _recall_panels) if size == "large" else None
    return Table(8, title, MAIN_DATASET, measures, (_RAW,), rows, figure=figure)


def _ablation(number: int, title: str, rows: tuple[Row, ...], remark: str = "") -> Table:
    return Table(number, title, MAIN_DATASET, _PARTITION | _AP, _WAYS, rows, remark)


_SCANNET_ROWS = _rows(_HOSTS, _ON_SCANNET)
_NYU_ROWS = _rows(_HOSTS, _ON_NYU)
_NO_RIVALS = "The paper's three rival edge modules (CE2P, BFAN and PAGE-Net) are not included."
PLANESEG = Paper(
    "planeseg",
    (
        _ablation(1, "Edge loss", _EDGE_LOSSES),
        Table(
            2,
            "Results",
            MAIN_DATASET,
            _PARTITION | _AP | _RECALL,
            _WAYS,
            _SCANNET_ROWS,
            "The last two columns are the recall within 1 m.",
            Figure(6, _trimap_panels),
        ),
        Table(
            2,
            "Results",
            "nyuv2",
            _PARTITION | _DEPTH,
            _WAYS,
            _NYU_ROWS,
            "The paper prints the VOI of 2.160 as 1.160 here, and correctly in Table VII. "
            "Our copy of it lacks the last VOI.",
        ),
        _ablation(5, "Variants", _VARIANTS),
        _ablation(6, "Modules", _MODULES),
        _ablation(7, "Edge modules", _SCANNET_ROWS[:4], _NO_RIVALS),
        Table(7, "Edge modules", "nyuv2", _PARTITION, _WAYS, _NYU_ROWS[:4], _NO_RIVALS),
        *map(_size_table, _BY_SIZE),
    ),
    main_tables=(2,),
    quick_changes={"size": [96, 64], "backbone": "resnet18", "width": 16},
)
