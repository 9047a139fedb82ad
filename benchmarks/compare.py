"""planewise beside the geometric tools, at their defaults and tuned: a table and a plot."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from peers import PEERS, Call
from real_frames import data_folder, raw_frames
from speed import median_milliseconds

import planewise as pw
from planewise.datasets import LabelledFrame, open_dataset
from planewise.metrics.partition import overlap_table, partition_scores

SETS = ("nyu-planes", "abw", "icl")
Tool = Callable[[pw.Frame], Call]


def mean_voi(tool: Tool, frames: list[LabelledFrame]) -> float:
    tables = (overlap_table(each.truth.labels, tool(each.frame)()) for each in frames)
    return float(np.mean([partition_scores(table[1:]).voi for table in tables]))


def plot(scores: dict[str, list[float]], times: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="tight")
    axes = figure.subplots()
    colors = {}
    for (name, values), time in zip(scores.items(), times, strict=True):
        color = colors.setdefault(name.removesuffix(", tuned"), f"C{len(colors)}")
        fill = color if name.endswith("tuned") or name.startswith("planewise") else "white"
        axes.plot(time, values[0], "o", color=color, markerfacecolor=fill, markersize=9, label=name)
    axes.set(xscale="log", xlabel="milliseconds for a 640×480 frame", ylim=(0, None))
    axes.set(ylabel=f"VOI on {SETS[0]} (lower is better)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("peers.png"))
    options = parser.parse_args()
    segmenter = pw.Segmenter()
    sets = [list(open_dataset(data_folder(name))) for name in SETS]
    timed: dict[str, Tool] = {"planewise": lambda frame: lambda: segmenter(frame).labels}
    coarse = pw.Segmenter(detail="coarse")
    timed["planewise, coarse"] = lambda frame: lambda: coarse(frame).labels
    scores = {name: [mean_voi(tool, frames) for frames in sets] for name, tool in timed.items()}
    for name, peer in PEERS.items():
        if find_spec(peer.module) is None:
            print(f"{name}: left out, because {peer.module} is not installed")
            continue
        tools = [partial(peer.prepare, **settings) for settings in peer.settings()]
        table = np.array([[mean_voi(tool, frames) for frames in sets] for tool in tools])
        scores[name] = table[0].tolist()
        scores[f"{name}, tuned"] = table.min(axis=0).tolist()
        timed[name] = tools[0]
        timed[f"{name}, tuned"] = tools[table[:, 0].argmin()]
        for data, best in zip(SETS, table.argmin(axis=0), strict=True):
            print(f"{name} on {data}: {tools[best].keywords}", flush=True)

    frames = list(raw_frames("tum"))[::4]
    rounds = [median_milliseconds(*(tool(f) for tool in timed.values()), rounds=3) for f in frames]
    times = np.median(rounds, axis=0)
    print(f"\n| Tool | {' | '.join(SETS)} | ms | Times planewise's |\n{'|---' * (len(SETS) + 3)}|")
    for (name, values), time in zip(scores.items(), times, strict=True):
        cells = " | ".join(f"{value:.2f}" for value in values)
        print(f"| {name} | {cells} | {time:.0f} | {time / times[0]:.1f} |")
    plot(scores, times, options.plot)


if __name__ == "__main__":
    main()
