import sys
import time

import pytest

import somite
from somite._progress import ProgressBar


def test_verbose_fit_draws_bar_up_to_100_percent(X, capsys):
    somite.SOM(verbose=True).fit(X)
    captured = capsys.readouterr()
    assert "100%" in captured.err
    assert captured.err.endswith("\n")
    assert not captured.out


@pytest.mark.parametrize(
    ("verbose", "seconds", "terminal", "shown"),
    [
        ("auto", 2, True, True),
        ("auto", 0.5, True, False),
        ("auto", 2, False, False),
        (False, 2, True, False),
    ],
)
def test_auto_shows_bar_only_for_long_fit_on_terminal(
    capsys, monkeypatch, verbose, seconds, terminal, shown
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    with ProgressBar(verbose) as bar:
        monkeypatch.setattr(time, "monotonic", lambda: seconds)
        bar(0.4)
    assert ("40%" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_core_reports_increasing_progress(X, monkeypatch, algorithm):
    fractions = []

    def record_progress(_, done):
        fractions.append(done)
        if len(fractions) == 3:
            raise InterruptedError

    monkeypatch.setattr(ProgressBar, "__call__", record_progress)
    with pytest.raises(InterruptedError):
        somite.SOM((20, 20), algorithm=algorithm, epochs=10**6).fit(X)
    assert 0 <= fractions[0] <= fractions[1] <= fractions[2] < 1
    assert fractions[2] > 0
