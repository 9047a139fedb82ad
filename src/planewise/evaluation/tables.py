"""An evaluation in words and rows, for the terminal and the report alike."""

from typing import Any

from planewise.evaluation.scoring import AP_DEPTHS, PROTOCOLS
from planewise.metrics.detection import SIZE_BUCKETS

HEADERS = ("measure", "value", "95% interval")
_APS = {f"ap_{depth}": f"AP, {depth} m" for depth in AP_DEPTHS}
_BY_SIZE = {"map": "mAP", "mar": "mAR", "mean_iou": "mean IoU", **_APS}
_TITLES = {
    "voi": "VOI (bits; lower is better)",
    "ri": "RI",
    "sc": "SC",
    "pixel_recall": "pixel recall, IoU > 0.5",
    "plane_recall": "plane recall, IoU > 0.5",
    "plane_precision": "plane precision, IoU > 0.5",
    **_APS,
    "trimap_5": "trimap accuracy, width 5",
    "mean_iou": "mean IoU",
    "map_all": "mAP, all planes",
    "mar_all": "mAR, all planes",
    **{
        f"{key}_{size}": f"{title}, {size} planes"
        for size in SIZE_BUCKETS
        for key, title in _BY_SIZE.items()
    },
    "rel": "depth Rel",
    "rel_sq": "depth Rel squared",
    "log10": "depth log10",
    "rmse": "depth RMSE (m)",
    "rmse_log": "depth RMSE log",
    **{f"delta{power}": f"depth ratio < 1.25^{power}" for power in (1, 2, 3)},
}
# The points of the curves that a table quotes.
_QUOTED = {"depth": ((0.1, 0.6), " m"), "normal": ((5.0, 30.0), "°")}


def heading(summary: dict[str, Any]) -> list[str]:
    """`summary` is an evaluation's JSON."""
    frames = summary["frames"]
    labelled = summary["labelled_frames"]
    count = f"{frames} frames" + (f", {labelled} of them labelled" if labelled < frames else "")
    origin = ", model-labelled" if summary["model_labelled"] else ""
    if summary["detail"]:
        count += f", at the {summary['detail']} detail"
    if summary["box_noise"] is not None:
        count += f", from true boxes with {summary['box_noise']:.0%} noise"
    if summary["raw_masks"]:
        count += ", the network's raw masks"
    return [
        f"{summary['method']} on {summary['dataset']} ({summary['layout']}{origin}): {count}",
        f"Protocol {summary['protocol']}: {PROTOCOLS[summary['protocol']]}",
    ]


def rows(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    found = [
        (title, summary[key], *summary["intervals"][key])
        for key, title in _TITLES.items()
        if summary.get(key) is not None
    ]
    for key, curve in summary["curves"].items():
        kind, _, axis = key.partition("_recall_by_")
        thresholds, unit = _QUOTED.get(axis, ((), ""))
        for threshold in thresholds:
            at = curve["thresholds"].index(threshold)
            values = (curve[part][at] for part in ("values", "low", "high"))
            found.append((f"{kind} recall, {axis} within {threshold:g}{unit}", *values))
    return [
        (title, f"{value:.3f}", f"{low:.3f} to {high:.3f}")
        for title, value, low, high in found
        if value is not None
    ]


def remarks(summary: dict[str, Any]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for key, reason in summary["not_computed"].items():
        by_reason.setdefault(reason, []).append(_TITLES.get(key, key))
    return [f"Not computed: {'; '.join(keys)} ({reason})" for reason, keys in by_reason.items()]
