"""The evaluator's speed against scikit-learn's `rand_score`, and its memory over many frames."""

import tempfile
from pathlib import Path

from sklearn.metrics import rand_score
from speed import median_milliseconds, run_command

import planewise as pw
from planewise.datasets.native import write_labelled
from planewise.metrics.partition import overlap_table, partition_scores
from planewise.synth.frames import render_frame


def main() -> None:
    frame, truth = render_frame(2027, 3)
    true = truth.labels
    found = pw.segment(frame).labels
    ours, peer = median_milliseconds(
        lambda: partition_scores(overlap_table(true, found)),
        lambda: rand_score(true.ravel(), found.ravel()),
    )
    print(f"VOI, RI and SC {ours:.1f} ms, rand_score {peer:.1f} ms, ratio {ours / peer:.2f}")
    with tempfile.TemporaryDirectory() as scratch:
        write_labelled(Path(scratch, "one"), "frame", truth)
        for count in (100, 1000):
            folder = Path(scratch, str(count))
            folder.mkdir()
            for index in range(count):
                for path in Path(scratch, "one").iterdir():
                    (folder / f"{index}{path.name}").hardlink_to(path)
            seconds, megabytes = run_command("evaluate", folder, "--predictions", folder)
            print(f"evaluate, {count} frames: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
