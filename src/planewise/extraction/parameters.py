"""The classifiers and thresholds that were fitted together with a network, for one detail."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from planewise.core.errors import PlanewiseError
from planewise.extraction.steps.classifiers import FEATURE_COUNTS, Classifiers, is_classifier
from planewise.extraction.thresholds import DEPTH, LOGITS, DepthThresholds

_MOST_THRESHOLD = 1e6


class Parameters(NamedTuple):
    classifiers: Classifiers
    thresholds: DepthThresholds

    def stored(self) -> dict[str, Any]:
        """As a checkpoint holds them: a table or a number under each name."""
        return self.classifiers._asdict() | self.thresholds._asdict()

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Parameters":
        """They are checked, since the kernels trust them. A threshold that was added after they
        were stored has its default."""
        for name, most_features in FEATURE_COUNTS.items():
            if not is_classifier(stored.get(name), most_features):
                raise _damaged(name)
        values = {}
        for name, default in DEPTH._asdict().items():
            value = stored.get(name, default)
            least = -math.inf if name in LOGITS else 0
            if not isinstance(value, int | float) or not least < value < _MOST_THRESHOLD:
                raise _damaged(name)
            if isinstance(default, int) and value != int(value):
                raise _damaged(name)
            values[name] = type(default)(value)
        classifiers = Classifiers(*(stored[name] for name in Classifiers._fields))
        return cls(classifiers, DepthThresholds(**values))


def _damaged(name: str) -> PlanewiseError:
    return PlanewiseError(f"its geometry's {name} is damaged; copy the checkpoint again")
