"""FCS files: decoding, compensation, transforms and the matching of channels."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fcs_cases import (
    MARKERS,
    NAMES,
    SPILLOVER,
    SPILLOVER_TEXT,
    encode_fcs,
    write_fcs,
    write_sample,
)
from scipy.optimize import brentq

import somite
from somite.io import open_table, read_table
from somite.io._formats import _fcs_events

RAW = np.array([[0, 1000, 50, 2000], [1, 3000, 900, 7], [2, 20, 0, 255]])


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_linear(path):
    return read_table(path, transform="none").values


def test_defaults_compensate_and_transform_and_make_time_a_label(monkeypatch):
    monkeypatch.setattr(_fcs_events, "_CHUNK_VALUES", 30)
    expected = write_sample("a.fcs", keywords={"$TIMESTEP": 0.5})
    table = read_table("a.fcs")
    assert table.columns == ["FSC-A", "CD4", "CD8"]
    np.testing.assert_allclose(table.values, expected, atol=1e-4)
    np.testing.assert_array_equal(table.labels["Time"].astype(float), np.arange(100) / 2)


def test_mass_cytometry_has_cofactor_5_and_no_instrument_features():
    table = read_table(write_fcs("a.fcs", RAW, ["Event_length", "Center", "Nd142Di", "Er170Di"]))
    np.testing.assert_allclose(table.values, np.arcsinh(RAW[:, 2:] / 5), rtol=1e-6)
    assert list(table.labels) == ["Event_length", "Center"]


def test_logicle_inverts_biexponential():
    b, w = 4.5 * np.log(10), 0.5 / 4.5
    d = brentq(lambda d: 2 * np.log(d / b) + w * (b + d), 1e-6, b)

    def compute_biexponential(y):
        return np.exp(b * (y - w)) - 1 + (b / d) ** 2 * (1 - np.exp(-d * (y - w)))

    y = read_table(write_fcs("a.fcs", RAW, NAMES), transform="logicle").values.astype(float)
    values = 262144 * compute_biexponential(y) / compute_biexponential(1)
    np.testing.assert_allclose(values, RAW[:, 1:], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("sizes", [(2, 2, 2, 2), (3, 3, 3, 3), (1, 4, 2, 8)])
def test_integers_are_decoded_and_flag_bits_masked(byte_order, sizes):
    flagged = RAW + np.array([0, 0, 1 << 15, 0])
    data = b"".join(
        value.to_bytes(size, byte_order)
        for row in flagged.tolist()
        for value, size in zip(row, sizes, strict=True)
    )
    keywords = {"$DATATYPE": "I", "$BYTEORD": "1,2" if byte_order == "little" else "4,3,2,1"}
    keywords |= {f"$P{n}B": 8 * size for n, size in enumerate(sizes, 1)} | {"$P3R": 1000}
    np.testing.assert_array_equal(
        read_linear(write_fcs("a.fcs", (data, 3), NAMES, keywords)), RAW[:, 1:]
    )


def test_version_2_log_amplification_and_gain_are_undone():
    keywords = {"$DATATYPE": "I", "$P2G": 4, "$P3E": "4,0", "$P3R": 1024}
    write_fcs("a.fcs", (RAW.astype("<u4").tobytes(), 3), NAMES, keywords, version="2.0")
    expected = np.c_[RAW[:, 1] / 4, 10 ** (4 * RAW[:, 2] / 1024), RAW[:, 3]]
    np.testing.assert_allclose(read_linear("a.fcs"), expected, rtol=1e-6)


CLEAN = encode_fcs(RAW, NAMES)
DOUBLE = {"$DATATYPE": "D", "$BYTEORD": "4,3,2,1"} | {f"$P{n}B": 64 for n in range(1, 5)}
QUIRKS = {
    "end off by one": encode_fcs(RAW, NAMES, end_error=1),
    "blank header offsets": CLEAN[:26] + b" " * 16 + CLEAN[42:],
    "wrong keyword offset": encode_fcs(RAW, NAMES, {"$BEGINDATA": 1000}),
    "spillover without values": encode_fcs(RAW, NAMES, {"$SPILLOVER": "2,FL1-A,FL2-A"}),
    "compensated by FlowJo": encode_fcs(
        RAW, ["Time", "FSC-A", "Comp-FL1-A", "Comp-FL2-A"], {"SPILL": SPILLOVER_TEXT}
    ),
    "LMD": encode_fcs(RAW, NAMES, version="2.0", is_last=False) + CLEAN,
    "big-endian doubles": encode_fcs((RAW.astype(">f8").tobytes(), 3), NAMES, DOUBLE),
    "gzip": gzip.compress(CLEAN),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirk_gives_values_of_clean_file(quirk):
    Path("sample").write_bytes(QUIRKS[quirk])
    np.testing.assert_array_equal(read_linear("sample"), RAW[:, 1:])


def test_data_sets_are_concatenated_and_labeled():
    Path("a.fcs").write_bytes(encode_fcs(RAW[:1], NAMES, is_last=False) + CLEAN)
    np.testing.assert_array_equal(read_linear("a.fcs"), RAW[[0, 0, 1, 2], 1:])
    assert read_table("a.fcs").labels["data_set"].tolist() == ["0", "1", "1", "1"]


def test_nan_affects_only_channels_that_it_spills_into():
    rows = np.where(RAW == 900, np.nan, RAW)
    values = read_linear(write_fcs("a.fcs", rows, NAMES, {"SPILL": SPILLOVER_TEXT}))
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-1], "truncated"),
        (CLEAN[:-30], "truncated"),
        (CLEAN[:100], "truncated"),
        (encode_fcs(RAW, NAMES, {"$TOT": 2}), "2 events of 16 bytes"),
        (encode_fcs(RAW, NAMES, {"$P2B": None}), r"keyword \$P2B is missing"),
        (encode_fcs(RAW, NAMES, {"$DATATYPE": "A"}), "unsupported type A"),
        (encode_fcs(RAW, NAMES, {"$BYTEORD": "3,4,1,2"}), "byte order"),
        (encode_fcs(RAW, NAMES, {"SPILL": "2,FL1-A,FL2-A,1,1,1,1"}), "no inverse"),
        (encode_fcs(RAW, NAMES, {"SPILL": "2,FL1-A,FL9-A,1,0,0,1"}), "channels FL9-A"),
        (encode_fcs(np.where(RAW == 900, np.inf, RAW), NAMES), "infinite"),
        (encode_fcs(RAW[:0], NAMES), "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_file_raises_with_name_and_cause(content, message):
    Path("bad.fcs").write_bytes(content)
    with pytest.raises(ValueError, match=f"^bad.fcs: .*{message}"):
        read_table("bad.fcs")


@pytest.mark.filterwarnings("ignore")
def test_corrupt_keywords_raise_only_value_error(rng):
    keywords = MARKERS | {"$DATATYPE": "I", "SPILL": SPILLOVER_TEXT, "$P2G": 2, "$TIMESTEP": 1}
    content = encode_fcs((RAW.astype("<u4").tobytes(), 3), NAMES, keywords)
    rejected_count = 0
    for _ in range(200):
        corrupt = bytearray(content)
        corrupt[rng.integers(8, content.rindex(b"|") + 1)] = rng.choice(list(b"09-|, ]e\xff"))
        Path("a.fcs").write_bytes(corrupt)
        try:
            read_table("a.fcs")
        except ValueError:
            rejected_count += 1
    assert 0 < rejected_count < 200


@pytest.mark.parametrize("columns", ["CD4,CD8", "FL1-A,cd8", "FL*", "CD*"])
def test_channels_are_selected_by_marker_or_name(columns):
    expected = write_sample("a.fcs")
    table = read_table("a.fcs", columns)
    assert (table.columns, list(table.labels)) == (["CD4", "CD8"], ["Time"])
    np.testing.assert_allclose(table.values, expected[:, 1:], atol=1e-4)


def test_map_matches_channels_without_markers_but_not_with_other_markers():
    expected = write_sample("a.fcs")
    write_sample("plain.fcs", keywords=dict.fromkeys(MARKERS))
    write_sample("other.fcs", keywords={"$P3S": "CD19"})
    for trained, mapped in (("a.fcs", "plain.fcs"), ("plain.fcs", "a.fcs")):
        som = somite.SOM((2, 2)).fit(open_table(trained))
        np.testing.assert_array_equal(
            som.predict(open_table(mapped, som=som)), som.predict(expected)
        )
    assert open_table(["a.fcs", "plain.fcs"]).columns == ["FSC-A", "CD4", "CD8"]
    with pytest.raises(ValueError, match=r"other.fcs: the file lacks a.fcs's columns CD4"):
        open_table(["a.fcs", "other.fcs"])


def test_repeated_markers_select_all_their_channels_and_must_agree():
    for name, marker in (("a.fcs", "CD4"), ("b.fcs", "cd 4"), ("other.fcs", "CD19")):
        write_fcs(name, RAW, NAMES, dict.fromkeys(MARKERS, marker))
    assert read_table("a.fcs", "CD4").columns == ["FL1-A", "FL2-A"]
    assert open_table(["a.fcs", "b.fcs"]).columns == NAMES[1:]
    with pytest.raises(ValueError, match=r"other.fcs: channel FL1-A has the marker CD19, but CD4"):
        open_table(["a.fcs", "other.fcs"])
    som = somite.SOM((2, 2)).fit(
        open_table(write_fcs("unique.fcs", RAW, NAMES, MARKERS), columns=2)
    )
    assert open_table("a.fcs", som=som).columns == ["CD4"]
    with pytest.raises(ValueError, match="lacks the map's columns CD4"):
        open_table("other.fcs", som=som)


def test_listed_channel_names_match_despite_different_markers():
    expected = [write_sample("a.fcs"), write_sample("b.fcs", keywords={"$P3S": "CD4 FITC"})]
    table = read_table("*.fcs", "FL1-A,FL2-A")
    assert table.columns == ["CD4", "CD8"]
    np.testing.assert_allclose(table.values, np.vstack(expected)[:, 1:], atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"cofactor": 30}, {"compensation": "none"}, {"transform": "none"}]
)
def test_files_opened_with_other_preprocessing_than_map_raise(options):
    write_sample("a.fcs")
    som = somite.SOM((2, 2)).fit(open_table("a.fcs", **options))
    for method in (som.predict, som.hits, som.partial_fit, somite.SOM(init=som).fit):
        with pytest.raises(ValueError, match=f"the map's {next(iter(options))} is"):
            method(open_table("a.fcs"))
    expected = som.predict(read_table("a.fcs", **options).values)
    for files in (open_table("a.fcs", som=som), open_table("a.fcs", **options)):
        np.testing.assert_array_equal(som.predict(files), expected)


def test_map_of_other_data_needs_transform():
    som = somite.SOM((2, 2)).fit(pd.DataFrame(RAW[:, 1:], columns=NAMES[1:]))
    with pytest.raises(ValueError, match="its transform is unknown"):
        read_table(write_fcs("a.fcs", RAW, NAMES), som=som)
    np.testing.assert_array_equal(read_table("a.fcs", som=som, transform="none").values, RAW[:, 1:])


@pytest.mark.parametrize("delimiter", [b"|", b"/", b"\f"])
def test_empty_value_does_not_hide_next_keyword(delimiter):
    keywords = {"$P2S": "", "SPILL": SPILLOVER_TEXT, "$SRC": "", "$OP": "", "$P3S": "CD4"}
    Path("a.fcs").write_bytes(encode_fcs(RAW, NAMES, keywords).replace(b"|", delimiter))
    table = read_table("a.fcs", "FL*", transform="none")
    assert table.columns == ["CD4", "FL2-A"]
    np.testing.assert_allclose(table.values, RAW[:, 2:] @ np.linalg.inv(SPILLOVER), 1e-5)


def test_model_stores_given_matrix_and_cofactor():
    write_fcs("a.fcs", RAW, NAMES, MARKERS)
    names = ["FL1-A :: CD4", "FL2-A :: CD8"]
    pd.DataFrame(SPILLOVER, names, names).to_csv("matrix.csv")
    somite.SOM((2, 2)).fit(open_table("a.fcs", compensation="matrix.csv", cofactor=30)).save("m")
    Path("matrix.csv").unlink()
    expected = np.arcsinh(np.c_[RAW[:, 1], RAW[:, 2:] @ np.linalg.inv(SPILLOVER)] / 30)
    np.testing.assert_allclose(read_table("a.fcs", som=somite.load("m")).values, expected, 1e-5)


def test_commands_show_and_reapply_preprocessing(run_cli):
    expected = write_sample("a.fcs")
    summary = json.loads(run_cli("train a.fcs -o a.som --shape 4x4 --json").out)
    assert summary["compensation"] == "the file's spillover matrix"
    assert (summary["transform"], summary["scale"]) == ("arcsinh, cofactor 150", "none")
    som = somite.load("a.som")
    assert som.sigma == (1, 0.2)
    run_cli("train a.fcs -o k.som --shape 4x4 --clusters 7")
    clustered = somite.load("k.som")
    for method in (None, "consensus"):
        expected_clusters = (
            somite.load("a.som").fit_clusters(open_table("a.fcs"), 7, method).cluster()
        )
        np.testing.assert_array_equal(clustered.unit_clusters_, expected_clusters)
    for output, read_frame in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        run_cli(f"map a.som a.fcs -o {output}")
        np.testing.assert_array_equal(read_frame(output)["unit"], som.predict(expected))
    assert "set --transform to none" in run_cli("map a.som out.csv", 1).err
    run_cli("map a.som out.csv --transform none -o again.csv")
    np.testing.assert_array_equal(pd.read_csv("again.csv")["som_unit"], som.predict(expected))
    assert "only to FCS" in run_cli("train data.csv -o b.som --cofactor 5", 1).err


@pytest.mark.parametrize("method", [None, "graph"])
def test_rare_population_survives_defaults(rng, method):
    populations = np.r_[rng.choice(4, 19_980, p=[0.6, 0.25, 0.1, 0.05]), [4] * 20]
    centers = 3.5 * (rng.random((5, 24)) < 0.3)
    centers[4] = np.where(np.arange(24) < 3, 3.5 - centers[0], centers[0])
    values = centers[populations] + rng.normal(0, 0.45, (20_000, 24))
    cells = open_table(write_fcs("a.fcs", 150 * np.sinh(values), [f"F{i}" for i in range(24)]))
    clusters = somite.SOM((10, 10)).fit(cells).fit_clusters(cells, 5, method).predict_cluster(cells)
    np.testing.assert_array_equal(clusters == 4, populations == 4)
