"""The textbook's claims about its digit recogniser, tested on generated digits."""

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.problems.digits import Digits
from evosoc.studies.claims import ClaimTest, check_mean
from evosoc.studies.reproduction import Reproduction, ReproductionSpec
lazy from evosoc.plots.curves import create_median_curve, draw_curves

_HIDDEN_SIZES = (1, 2, 4, 8, 16, 100)
_TRAINING_SETTINGS = {"population": 1, "epochs": 10, "generations": 30, "rate": 0.1}
_METHODS = {
    "backpropagation": {"population": 1, "generations": 300},
    "evolution": {"method": "evolution", "generations": 300},
    "lamarck": {"method": "lamarck", "generations": 25},
    "baldwin": {"method": "baldwin", "generations": 25},
}


def _get_final_accuracy(study: Reproduction, split: str, case: str) -> Floats:
    return study.get_histories(f"{split}_accuracy", case)[:, -1]


def _get_accuracy_by_size(study: Reproduction, split: str) -> Floats:
    """Return the final accuracies, with shape (runs, hidden layer sizes)."""
    return np.column_stack(
        [_get_final_accuracy(study, split, f"{hidden} hidden") for hidden in _HIDDEN_SIZES]
    )


def _evaluate_claims(study: Reproduction) -> list[ClaimTest]:
    backpropagation_accuracy, test_accuracy = (
        _get_final_accuracy(study, "test", "backpropagation"),
        _get_accuracy_by_size(study, "test"),
    )
    return [
        check_mean(
            "A 36-4-10 network learns to read digits that it has not seen. Measure: its accuracy "
            "after backpropagation. Chance gives 0.1.",
            "it generalises",
            backpropagation_accuracy,
            above=2 / 3,
            partly_above=1 / 3,
        ),
        check_mean(
            "Too few hidden units cannot learn the task. Measure: how much more accurate 16 are "
            "than 2, after 100 examples.",
            "too few units fail",
            test_accuracy[:, 4] - test_accuracy[:, 1],
            above=0,
        ),
        check_mean(
            "With a hidden unit for each example, it cannot generalise. Measure: the accuracy on "
            "new digits of 100 units after 100 examples.",
            "no ability to generalise",
            test_accuracy[:, 5],
            below=1 / 3,
        ),
        check_mean(
            "Evolution can set the weights in place of backpropagation. Measure: its accuracy "
            "after 30,000 passes through the examples, as a share of backpropagation's after 300.",
            "an alternative to training",
            _get_final_accuracy(study, "test", "evolution") / backpropagation_accuracy,
            above=0.9,
            partly_above=0.3,
        ),
    ]


def _draw_figure(study: Reproduction, figure: Figure) -> None:
    size_curves = [
        create_median_curve(
            label, np.array(_HIDDEN_SIZES), _get_accuracy_by_size(study, split), (6, dashes)
        )
        for dashes, (split, label) in enumerate((("test", "new digits"), ("train", "the examples")))
    ]
    method_curves = []
    for colour, case in enumerate(_METHODS):
        evaluations = study.get_histories("evaluations", case).mean(axis=0)
        method_curves.append(
            create_median_curve(
                case, evaluations, study.get_histories("test_accuracy", case), (colour, 0)
            )
        )
    groups = {
        "After learning 100 examples": size_curves,
        "On new digits, with 4 hidden units": method_curves,
    }
    draw_curves(figure, groups, "", "accuracy")
    for axes, label in zip(figure.axes, ("hidden units", "evaluations"), strict=True):
        axes.set(xscale="log", xlabel=label, ylim=(0, 1.02))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    figure.axes[0].set_xticks(_HIDDEN_SIZES)
    figure.axes[0].minorticks_off()


DIGITS = ReproductionSpec(
    "digits",
    "a reconstruction of Gilbert and Troitzsch's digit recogniser (chapter 10)",
    Digits(),
    _evaluate_claims,
    "Accuracy in the median run, and in the middle half of runs.",
    _draw_figure,
    runs=12,
    cases=_METHODS
    | {
        f"{hidden} hidden": _TRAINING_SETTINGS | {"hidden": hidden, "examples_made": 100}
        for hidden in _HIDDEN_SIZES
    },
)
