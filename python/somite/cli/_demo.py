"""`somite demo`: a map of the handwritten digits bundled with scikit-learn."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import somite
from somite._atomic import write_atomically
from somite._extras import require
from somite.cli._outputs import check_outputs
from somite.cli._summary import Summary, log_progress
from somite.cli._summary_fields import describe_quality, describe_stored_results, summarize_profile
lazy from somite._report import report

_CONTAMINATION = 0.05
_GALLERY_SIDE = 4


def run_demo(arguments: Namespace) -> Summary:
    figure_module = require("matplotlib.figure")
    require("pandas")
    X, digit = require("sklearn.datasets").load_digits(return_X_y=True, as_frame=True)
    output_directory = Path(arguments.output_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    outputs = [str(output_directory / f"digits.{suffix}") for suffix in ("som", "png", "html")]
    check_outputs(list(zip(outputs, ("model", "figure", "report"), strict=True)), inputs=[])
    model_path, figure_path, report_path = outputs

    log_progress(arguments, f"Training on {len(X):,} images of digits")
    som = somite.SOM((16, 16), grid="hex", n_threads=arguments.n_threads, device=arguments.device)
    som.fit(X).fit_clusters(X).fit_outlier_threshold(X, _CONTAMINATION)
    som.save(model_path)
    profile = som.describe_clusters(X.assign(digit=digit.astype(str)))
    is_outlier = som.predict_outlier(X)

    log_progress(arguments, "Drawing the map")
    figure = figure_module.Figure(figsize=(12, 10.5), layout="constrained")
    axes = figure.subplots(2, 2).ravel()
    somite.plot.codebook(som, ax=axes[0]).set_title("Codebook vectors")
    somite.plot.umatrix(som, X, labels=digit, ax=axes[1])
    axes[1].set_title("U-matrix, with the region of each digit")
    somite.plot.clusters(som, ax=axes[2]).set_title("Clusters, found without the labels")
    _draw_farthest_images(som, X[is_outlier], axes[3])
    with write_atomically(figure_path) as temporary:
        figure.savefig(temporary, dpi=130, metadata={"Software": "somite"})
    images = X.to_numpy().reshape(-1, 8, 8)
    report(som, X, report_path, {"digit": digit}, title="Handwritten digits", images=images)
    return {
        "data": "handwritten digits of 8x8 pixels (Alpaydin and Kaynak, UCI)",
        "rows": len(X),
        "shape": list(som.shape_),
        **describe_quality(som, X, len(X)),
        **describe_stored_results(som),
        "outliers": int(is_outlier.sum()),
        "outputs": outputs,
        "profile": summarize_profile(profile, None, max_column_count=2),
    }


def _draw_farthest_images(som: somite.SOM, outliers: Any, ax: Any) -> None:
    order = np.argsort(-som.nearest(outliers)[0][:, 0])[: _GALLERY_SIDE**2]
    tiles = np.zeros((_GALLERY_SIDE**2, 10, 10))
    tiles[: len(order), 1:-1, 1:-1] = outliers.to_numpy()[order].reshape(-1, 8, 8)
    gallery = np.block([list(line) for line in np.split(tiles, _GALLERY_SIDE)])
    ax.imshow(gallery, cmap="gray_r")
    ax.set_axis_off()
    ax.set_title(f"The {len(order)} outliers farthest from their winners")
