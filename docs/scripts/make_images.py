"""Generate the images in docs/images: `python docs/scripts/make_images.py`.

Requires the `plot` extra, pandas, and Debian's `dataset-fashion-mnist` and `chromium`. The images
of the gallery and the tutorial are the figures that those pages' examples draw.
"""

import gzip
import io
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from unfold import write_animation

import somite

DOCS = Path(__file__).resolve().parents[1]
IMAGES = DOCS / "images"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
CLASS_NAMES = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat"]
CLASS_NAMES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]


def save_indexed_image(image: Image.Image, name: str) -> None:
    """Save with a 256-color palette, which reduces the file size by two thirds."""
    indexed = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    # The background must stay pure white, to match the page around it.
    palette = np.reshape(indexed.getpalette(), (-1, 3))
    palette[palette.sum(axis=1).argmax()] = 255
    indexed.putpalette(palette.ravel().tolist())
    indexed.save(IMAGES / name, optimize=True)


def save_figure(figure: Figure, name: str, dpi: int = 100) -> None:
    """Save a figure with no margin."""
    png = io.BytesIO()
    figure.savefig(png, dpi=dpi, bbox_inches="tight")
    save_indexed_image(Image.open(png), name)


def read_fashion_mnist(name: str, header_size: int) -> np.ndarray:
    """Read one of Fashion-MNIST's files."""
    return np.frombuffer(
        gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8, offset=header_size
    )


def draw_fashion_map() -> None:
    """Draw the README's image: each unit's vector, tinted by its rows' classes."""
    X = read_fashion_mnist("train-images-idx3-ubyte.gz", 16).reshape(-1, 28 * 28)
    labels = np.array(CLASS_NAMES)[read_fashion_mnist("train-labels-idx1-ubyte.gz", 8)]
    som = somite.SOM((20, 19), grid="hex").fit(X)
    figure = Figure(figsize=(12, 5.5), layout="compressed")
    left, right = figure.subplots(1, 2)
    legend = somite.plot.umatrix(som, X, labels, ax=right).get_legend()
    colors = [to_rgb(handle.get_color()) for handle in legend.legend_handles]
    legend.remove()

    fractions = np.nan_to_num(som.means(X, labels[:, None] == np.unique(labels)), nan=0.1) ** 10
    tints = 0.85 * (fractions / fractions.sum(axis=2, keepdims=True)) @ colors
    darkness = (som.codebook_.clip(0) / som.codebook_.max(axis=2, keepdims=True)) ** 1.2
    images = 1 - darkness[..., None] * (1 - tints[:, :, None])
    tinted = somite.SOM.from_codebook(images.reshape(*som.shape_, -1), grid="hex")
    somite.plot.codebook(tinted, (28, 28, 3), ax=left)
    save_figure(figure, "map.png", dpi=135)


def draw_page_figures(page: str) -> None:
    """Run a page's examples. An image link after an example receives that example's figure."""
    namespace = {}
    examples = r"```python\n(.*?)```\s*(?:!\[[^]]*\]\(images/(\S+?\.png)\))?"
    for code, name in re.findall(examples, (DOCS / page).read_text("utf-8"), re.DOTALL):
        exec(code, namespace)
        if name and pyplot.get_fignums():
            save_figure(pyplot.gcf(), name)
        pyplot.close("all")


def capture_report(page: Path) -> None:
    """Save a screenshot of the top of a report."""
    options = [
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    screenshot = ["--window-size=1280,735", "--virtual-time-budget=5000", "--screenshot=report.png"]
    subprocess.run(["chromium", *options, *screenshot, page.resolve().as_uri()], check=True)
    save_indexed_image(Image.open("report.png"), "report.png")


if __name__ == "__main__":
    draw_fashion_map()
    write_animation(str(IMAGES / "unfolding.gif"))
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        for page in ("gallery.md", "tutorial.md", "report.md", "cytometry.md"):
            draw_page_figures(page)
        capture_report(Path("digits.html"))
