"""Which columns a report embeds."""

import base64
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from cli_fixtures import FRAME
from numpy.testing import assert_array_equal

import somite
from somite.cli import _commands

COLUMNS = {
    "segment": [f"segment-{i % 3}" for i in range(80)],
    "region": [f"region-{i % 4}" for i in range(80)],
    "email": [f"person{i % 5}@example.org" for i in range(80)],
    "person": [f"person-{i % 40}" for i in range(80)],
    "outcome": ["call 555-0199"] + ["no comment"] * 79,
    "customer_id": [987654321 + 17 * (i % 5) for i in range(80)],
    "name": FRAME["name"].tolist(),
}


@pytest.fixture(autouse=True)
def write_people(run_cli):
    FRAME.assign(**COLUMNS).to_csv("people.csv", index=False)


def assert_embeds(captured, expected_labels):
    assert json.loads(captured.out)["embedded_columns"] == [*expected_labels, "a", "b", "c"]
    assert "add one with --labels" in captured.out
    page = Path("r.html").read_text(encoding="utf-8")
    for packed in re.findall(r'"packed": "([^"]*)"', page):
        page += zlib.decompress(base64.b64decode(packed)).decode("latin-1")
    assert {name for name, cells in COLUMNS.items() if str(cells[0]) in page} == {*expected_labels}


@pytest.mark.parametrize(
    ("options", "expected_labels"),
    [
        ("", ["segment", "region"]),
        ("--ignore region", ["segment"]),
        ("--columns a b c", []),
        ("--labels name", ["name"]),
        ("--columns a b c --labels segment email", ["segment", "email"]),
    ],
)
def test_report_embeds_named_or_categorical_columns(run_cli, options, expected_labels):
    for command in (
        f"report m.som people.csv -o r.html {options}",
        f"train people.csv -o people.som --report r.html {options}",
        "report people.som people.csv -o r.html",
    ):
        assert_embeds(run_cli(f"{command} --json"), expected_labels)


def test_report_labels_option_overrides_stored_labels(run_cli):
    run_cli("train people.csv -o people.som --labels segment")
    assert_embeds(run_cli("report people.som people.csv -o r.html --labels name --json"), ["name"])


def test_report_skips_stored_label_that_file_lacks(run_cli):
    run_cli("train people.csv -o people.som --labels segment")
    assert_embeds(run_cli("report people.som data.csv -o r.html --json"), [])


def get_label_names(run_cli, model, path):
    """Return the labels that `report` embeds, which must be those that `describe` lists."""
    report = json.loads(run_cli(f"report {model} {path} -o r.html --json").out)
    profile = json.loads(run_cli(f"describe {model} {path} --json").out)
    assert report["embedded_columns"] == [*profile["labels"], "a", "b", "c"]
    return profile["labels"]


@pytest.mark.parametrize(
    ("options", "renamed", "expected_labels"),
    [
        ("--ignore sales_region", ["Sales Region"], ["segment"]),
        ("--ignore sales_region", ["Sales Region", "SALESREGION"], ["segment"]),
        ("--ignore sales*", ["Sales Area", "sales_2"], ["segment"]),
        ("--labels sales_region", ["Sales Region"], ["Sales Region"]),
        ("--labels sales*", ["sales_area"], ["sales_area"]),
        ("--labels s* --ignore sales_region", ["sales_region"], ["segment"]),
    ],
)
def test_stored_options_match_name_variants_and_globs(run_cli, options, renamed, expected_labels):
    frame = FRAME.assign(segment=COLUMNS["segment"])
    frame.assign(sales_region=COLUMNS["region"]).to_csv("first.csv", index=False)
    frame.assign(**dict.fromkeys(renamed, COLUMNS["region"])).to_csv("second.csv", index=False)
    run_cli(f"train first.csv -o first.som --shape 3x3 --clusters 2 {options}")
    assert get_label_names(run_cli, "first.som", "second.csv") == expected_labels


def test_keys_under_class_name_are_not_embedded(run_cli):
    rows = np.arange(80)
    FRAME.assign(label=100_000 + rows * 37 % 101, target=rows % 3).to_csv("keys.csv", index=False)
    run_cli("train keys.csv -o keys.som --shape 3x3 --clusters 2")
    assert get_label_names(run_cli, "keys.som", "keys.csv") == ["target"]


def test_report_parses_numeric_labels_and_missing_codes(run_cli, monkeypatch):
    income, grade = 1000 + np.arange(80) * 37 % 101, np.arange(80) % 3
    income[:2] = grade[:2] = -999
    FRAME.assign(income=income, grade=grade).to_csv("income.csv", index=False)
    received = {}

    def record_labels(*arguments, labels):
        received.update(labels)
        return somite.report(*arguments, labels=labels)

    monkeypatch.setattr(_commands, "report", record_labels)
    run_cli("train income.csv -o i.som --labels income grade --missing -999 --report r.html")
    assert_array_equal(received["income"], [np.nan, np.nan, *income[2:]])
    assert received["grade"].tolist() == [None, None, *map(str, grade[2:])]
