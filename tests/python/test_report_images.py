"""The thumbnails that the report embeds for `images`."""

import base64
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from presentation_cases import create_random_map, get_vectors, read_report_content

import somite
from somite._report import _content

SOM = create_random_map(names=list("abc"))


def decode_image(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def read_thumbnails(images, X=None):
    X = get_vectors(SOM)[: len(images)] if X is None else X
    page = read_report_content(somite.report(SOM, X, images=images))
    assert f"the images of {len(page['rowImages']):,} rows" in page["notes"][-1]
    return {row: decode_image(url) for row, url in page["rowImages"]}


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda pixels: pixels / 255,
        lambda pixels: np.moveaxis(pixels, 3, 1),
        lambda pixels: list(map(Image.fromarray, pixels)),
    ],
)
def test_small_color_images_keep_their_pixels(convert):
    pixels = np.random.default_rng(0).integers(200, size=(3, 6, 9, 3), dtype=np.uint8)
    thumbnails = read_thumbnails(convert(pixels))
    np.testing.assert_array_equal([thumbnails[row].convert("RGB") for row in range(3)], pixels)


def test_grayscale_arrays_share_one_range_and_16_bit_images_are_not_clipped():
    deep = Image.fromarray(np.array([[1000, 2000, 6000]], np.uint16))
    thumbnails = read_thumbnails([[[-1, 0, np.nan]], [[0, 4, 3]], deep])
    levels = [np.asarray(thumbnails[row].convert("L"))[0].tolist() for row in range(3)]
    assert levels == [[0, 51, 0], [51, 255, 204], [0, 51, 255]]


def test_grayscale_arrays_are_inverted_like_grayscale_units():
    stripes = np.random.default_rng(0).random((20, 1, 12)).repeat(12, axis=1)
    som = somite.SOM.from_codebook(stripes.reshape(4, 5, -1))
    page = read_report_content(somite.report(som, get_vectors(som)[:1], images=[[[0, 1]]]))
    assert np.asarray(decode_image(page["rowImages"][0][1]).convert("L")).tolist() == [[255, 0]]


def test_file_is_reduced_and_rotated_without_its_metadata_or_path(tmp_path):
    path, exif = tmp_path / "secret.jpg", Image.Exif()
    exif.update({274: 6, 315: "secret"})  # Orientation and artist.
    Image.new("RGB", (800, 400), "red").save(path, exif=exif, comment="secret")
    thumbnails = read_thumbnails([path, None, str(path), np.nan])
    assert {row: image.size for row, image in thumbnails.items()} == {0: (32, 64), 2: (32, 64)}
    assert not thumbnails[0].getexif()
    assert "secret" not in somite.report(SOM, [[0, 0, 0]], images=[path]).html


def test_series_of_images_is_matched_to_rows_by_index():
    X = pd.DataFrame(get_vectors(SOM)[:2], ["x", "y"], list("abc"))
    images = pd.Series({"y": np.ones((2, 2)), "x": np.ones((5, 5))})
    assert read_thumbnails(images, X)[0].size == (5, 5)


def test_size_limit_keeps_outliers_and_nearest_row_of_each_unit(monkeypatch):
    monkeypatch.setattr(_content, "_MAX_IMAGE_BYTES", 30_000)
    generator = np.random.default_rng(0)
    X, images = generator.random((300, 3)), generator.random((300, 10, 10, 3))
    distances, units = (result[:, 0] for result in SOM.nearest(X))
    nearest = pd.Series(distances).groupby(units).idxmin()
    rows = set(read_thumbnails(images, X))
    assert {*nearest, *np.argsort(-distances)[:10]} <= rows
    assert len(rows) < 30_000 / 400


@pytest.mark.parametrize(
    ("images", "error", "message"),
    [
        (np.ones((3, 4, 4)), ValueError, "images has 3 values for 2 rows"),
        (np.ones((2, 64)), ValueError, r"images\[\d\] must be .* has shape \(64,\)"),
        (np.ones((2, 5, 5, 5)), ValueError, "1, 3 or 4 channels"),
        ("directory", TypeError, "one image or path per row, not str"),
        (["absent.png"] * 2, FileNotFoundError, "absent.png"),
    ],
)
def test_invalid_images_raise_and_write_no_file(tmp_path, images, error, message):
    with pytest.raises(error, match=message):
        somite.report(SOM, np.ones((2, 3)), tmp_path / "report.html", images=images)
    assert not list(tmp_path.iterdir())
