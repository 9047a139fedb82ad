"""What the PlaneSeg plug-in adds to each model, at equal steps and seeds."""

from runs import cell, print_row, run_options, scored, trained

# The first variant is the baseline. "C" is the model with its own pyramid and no plug-in.
VARIANTS = {
    "planeembedding": ("C", "E+C+R"),
    "planercnn": ("C", "E+C+R", "plain", "E", "E+C"),
    "planerecnet": ("C", "E+C+R"),
    "photo": ("C", "E+C+R"),
}
MEASURES = ("voi", "ri", "sc", "ap_0.6", "trimap_5", "mar_small", "mar_medium")


def main() -> None:
    parser = run_options(__doc__, steps=600)
    parser.add_argument("models", nargs="+", choices=VARIANTS)
    options = parser.parse_args()
    print_row("model", "variant", *MEASURES)
    for model in options.models:
        baseline = None
        for variant in VARIANTS[model]:
            folder = options.runs / f"{model}-{variant}"
            changes = {"variant": variant, "rendered": 0.15}
            scores = scored(
                trained(folder, model, data=options.data, steps=options.steps, changes=changes)
            )
            print_row(model, variant, *(cell(scores, measure, baseline) for measure in MEASURES))
            baseline = baseline or scores


if __name__ == "__main__":
    main()
