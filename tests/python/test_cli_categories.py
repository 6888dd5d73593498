import json

import numpy as np
import pandas as pd
import pytest
from cli_fixtures import read_rows, read_units
from numpy.testing import assert_allclose, assert_array_equal

import somite
from somite.io import open_table, read_table

FEATURES = ["plan", "age", "city"]


@pytest.fixture
def frame(run_cli, rng):
    plan = rng.integers(3, size=120)
    frame = pd.DataFrame(
        {
            "customer": [f"c{index}" for index in range(120)],
            "plan": np.array(["None", "basic", "=pro"])[plan],
            "age": rng.normal(30 + 10 * plan, 2).round(1),
            "city": rng.choice(["Oslo", "Zürich", None], 120),
            "zip": rng.choice([10, 2, np.nan], 120),
        }
    )
    frame.to_csv("mixed.csv", index=False)
    return frame


def test_summary_names_option_when_text_columns_are_set_aside(run_cli, frame):
    notes = json.loads(run_cli("train mixed.csv -o c.som --json").out)["notes"]
    assert notes == ["to train on the text columns too (plan, city), add --categorical auto"]


@pytest.mark.parametrize(
    "arguments",
    [
        "mixed.csv --categorical auto --ignore zip",
        "mixed.csv --categorical city,plan --ignore zip",
        "mixed.csv --categorical auto --columns plan,age,city",
        "mixed.parquet --categorical auto --ignore zip",
        "first.csv second.csv --categorical auto --ignore zip",
    ],
)
def test_train_matches_fit_on_frame(run_cli, frame, arguments):
    frame.to_parquet("mixed.parquet")
    frame[:70].to_csv("first.csv", index=False)
    frame[70:].to_csv("second.csv", index=False)
    summary = json.loads(run_cli(f"train {arguments} -o c.som --shape 4x4 --json").out)
    assert (summary["columns"], set(summary["categorical"])) == (FEATURES, {"plan", "city"})
    som, expected = somite.load("c.som"), somite.SOM((4, 4), scale="standard").fit(frame[FEATURES])
    assert som.categories_ == expected.categories_
    assert_allclose(som.codebook_, expected.codebook_)


@pytest.mark.parametrize("max_value_count", [10**6, 1])
def test_commands_use_stored_encoding(run_cli, frame, monkeypatch, max_value_count):
    monkeypatch.setattr("somite.io._categorical_dataset.MAX_IN_MEMORY_VALUES", max_value_count)
    monkeypatch.setattr("somite.cli._summary_fields._MAX_MEASURED_ROWS", 50)
    run_cli("train mixed.csv -o c.som --shape 4x4 --categorical auto zip --clusters 3")
    som = somite.load("c.som")
    assert som.categories_["zip"] == [2, 10]
    batch = frame[frame["plan"] == "=pro"].iloc[:, ::-1].replace({"Oslo": "Rome"})
    batch.astype({"zip": "Int64"}).rename(columns=str.upper).to_csv("batch.csv", index=False)
    summary = run_cli("map c.som batch.csv -o out.csv").out
    assert f"missing values: {(batch['city'] == 'Rome').sum()} of {len(batch)} rows" in summary
    assert_array_equal(read_units("out.csv"), som.predict(batch))
    assert read_rows("out.csv")[1][3] == "'=pro"
    run_cli("map c.som out.csv -o again.parquet")
    assert_array_equal(pd.read_parquet("again.parquet")["som_unit"], som.predict(batch))
    assert_array_equal(som.predict(read_table("batch.csv", som=som).values), som.predict(batch))
    with open_table("batch.csv", som=som) as files:
        assert_array_equal(som.predict(files), som.predict(batch))
    assert "plan = =pro" in run_cli("describe c.som mixed.csv --labels customer").out
    assert json.loads(run_cli("info c.som --json").out)["categories"] == som.categories_


def test_file_without_numeric_column_is_trained_and_mapped(run_cli, frame):
    frame[["plan", "city"]].to_csv("text.csv", index=False)
    assert "--categorical" in run_cli("train text.csv -o c.som", 1).err
    run_cli("train text.csv -o c.som --shape 3x3 --categorical auto --report c.html")
    run_cli("map c.som mixed.csv -o out.csv")
    assert_array_equal(read_units("out.csv"), somite.load("c.som").predict(frame))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train mixed.csv -o d.som --categorical customer", "'customer' has 120 values that are"),
        ("train mixed.csv -o d.som --categorical absent", "no column matches 'absent'"),
        ("train mixed.csv -o d.som --columns age,city", "--categorical to this column"),
        ("train data.csv -o d.som --init m.som --categorical a", "cannot add columns"),
        ("convert c.som c.cod", "cannot store a map with categorical"),
        ("map c.som data.csv -o out.csv", "no column matches 'plan'"),
    ],
)
def test_error_names_cause(run_cli, frame, command, message):
    somite.SOM((2, 2)).fit(frame[FEATURES]).save("c.som")
    assert message in run_cli(command, 1).err


def test_options_do_not_change_which_features_of_a_map_are_categorical(run_cli, frame):
    run_cli("train mixed.csv -o c.som --shape 3x3 --categorical plan")
    run_cli("report c.som mixed.csv -o c.html --labels plan")
    train = "train mixed.csv -o next.som --init c.som --categorical"
    run_cli(f"{train} plan")
    assert "cannot add columns" in run_cli(f"{train} plan,zip", 1).err
