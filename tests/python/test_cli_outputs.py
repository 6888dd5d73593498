"""Which files a command may overwrite, and what a failed or terminated command leaves."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_fixtures import X, read_files, run_process

from somite.cli import _outputs

COMMANDS = [
    ("train data.csv -o out.som", "out.som"),
    ("train data.csv -o out.csv", "out.csv"),
    ("train data.csv -o n.som --report out.html", "out.html"),
    ("report m.som data.csv -o out.html", "out.html"),
    ("map m.som data.csv -o out.csv --clusters 2", "out.csv"),
    ("map m.som data.csv -o out.tsv.gz", "out.tsv.gz"),
    ("map m.som data.csv -o out.bm", "out.bm"),
    ("convert m.som out.som", "out.som"),
    ("convert m.som out.npy", "out.npy"),
    ("convert m.som out.umx", "out.umx"),
    ("convert m.som out.cod --data data.csv", "out.cod"),
    ("convert m.som out.cod --data data.csv", "out.scaled.dat"),
    ("convert m.som out.wts --data data.csv", "out.wts"),
    ("convert m.som out.wts --data data.csv", "out.scaled.lrn"),
]


@pytest.mark.parametrize(("command", "output"), COMMANDS)
def test_command_overwrites_only_empty_file_or_output_of_same_kind(run_cli, command, output):
    Path(output).touch()
    run_cli(command)
    run_cli(command)
    np.save("data.npy", X)
    other_contents = [
        Path("data.csv").read_bytes(),
        Path("data.npy").read_bytes(),
        b"3\n#n a b c\n1 2 3\n",
        b"% 1\n% 2\n% 9\t1\n% Key\ta\n1\t2\n",
        b"3 hexa 2 1 bubble\n1 2 3 setosa\n4 5 6 virginica\n",
        b"%1 2\n%3\n1 2 3\n4 5 6\n",
        b"%1 2\n0.5 0.5\n",
        b"%1 2\n%1\n0 0 1\n",
        b"<!doctype html><title>Notes</title>",
        b"\x1f\x8b truncated",
    ]
    if not command.endswith((".som", ".csv")) or command.startswith("map"):
        other_contents.append(Path("m.som").read_bytes())
    for content in other_contents:
        Path(output).write_bytes(content)
        expected = read_files()
        assert f"{output} exists and is not" in run_cli(command, 1).err
        assert read_files() == expected


def limit_file_size():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


@pytest.mark.parametrize(
    "command",
    [
        "convert m.som out.som",
        "convert m.som out.npy",
        "convert m.som out.umx",
        "train data.npy -o out.som",
        "map m.som data.npy -o out.csv",
    ],
)
@pytest.mark.posix
def test_write_error_names_output_and_leaves_no_file(run_cli, command):
    np.save("data.npy", X)
    expected = read_files()
    result = run_process(*command.split(), preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert result.stderr.decode().startswith(f"somite: error: {command.split()[-1]}: ")
    assert read_files() == expected


@pytest.mark.posix
def test_write_error_names_temporary_directory(run_cli):
    result = run_process("train", "data.csv", "-o", "out.som", preexec_fn=limit_file_size)
    assert b"a temporary file in /" in result.stderr


@pytest.mark.posix
def test_write_error_names_device(run_cli):
    assert "/dev/full: No space left" in run_cli("map m.som data.csv -o /dev/full", 1).err


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("output", ["out.csv", "-"])
@pytest.mark.posix
def test_termination_signal_leaves_no_temporary_file(run_cli, monkeypatch, name, output):
    number = signal.Signals[name]
    np.save("data.npy", X)
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    expected = read_files()
    script = (
        "import signal; from somite.cli import _map, main;"
        f"signal.signal({number}, signal.SIG_DFL);"
        f"_map.write_mapped_rows = lambda *_: signal.raise_signal({number});"
        f"main(['map', 'm.som', 'data.npy', '-o', '{output}'])"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -number
    assert read_files() == expected


@pytest.mark.parametrize(
    "command",
    [
        "convert bare.npy out.cod",
        "convert bare.npy out.wts",
        "convert bare.npy out.umx",
        "map bare.npy data.npy -o out.bm",
        "map bare.npy data.npy -o out.bm.gz",
    ],
)
def test_large_export_without_metadata_is_replaceable(run_cli, monkeypatch, command):
    np.save("bare.npy", X.reshape(8, 10, 3))
    np.save("data.npy", X)
    monkeypatch.setattr(_outputs, "_SAMPLE_BYTES", 64)
    run_cli(command)
    expected = Path(command.split()[-1]).stat().st_ino
    run_cli(command)
    assert Path(command.split()[-1]).stat().st_ino != expected
