"""The usual measures of a predicted depth map."""

import numpy as np

DEPTH_MEASURES = ("rel", "rel_sq", "log10", "rmse", "rmse_log", "delta1", "delta2", "delta3")
LEAST_DEPTH = 1e-4  # metres


def depth_scores(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Over the pixels that have true depth, with no scale alignment. NaN without any."""
    measured = true > LEAST_DEPTH
    if not measured.any():
        return dict.fromkeys(DEPTH_MEASURES, np.nan)
    true = true[measured].astype(float)
    predicted = np.maximum(predicted[measured], LEAST_DEPTH)
    error = np.abs(predicted - true)
    log_error = np.abs(np.log(predicted / true))
    values = (
        np.mean(error / true),
        np.mean(error**2 / true),
        np.mean(log_error) / np.log(10),
        np.sqrt(np.mean(error**2)),
        np.sqrt(np.mean(log_error**2)),
        *(np.mean(log_error < power * np.log(1.25)) for power in (1, 2, 3)),
    )
    return dict(zip(DEPTH_MEASURES, map(float, values), strict=True))
