"""Time the command line: `--help`, and `train` against its reader and its fit.

    python bench/command_line.py [--rows N] [--columns N] [--formats csv parquet npy]

Each figure is the best of three new processes, including imports, with cached bytecode as in an
installed package. The reader is Arrow or NumPy loading the whole file into an array, and the fit is
`SOM.fit` on that array.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE_SCRIPT = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet
path, rows, columns = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(0)
X = 3 * rng.normal(size=(20, columns))[rng.integers(20, size=rows)]
X = (X + rng.normal(size=X.shape)).round(4)
if path.endswith("npy"):
    np.save(path, X)
else:
    write = pyarrow.csv.write_csv if path.endswith("csv") else pyarrow.parquet.write_table
    write(pa.table({f"c{i}": column for i, column in enumerate(X.T)}), path)
"""
HEADING = (
    "| file | MB | reader, s | fit, s | train, s | ratio | reader and fit, MB | train, MB |\n"
    "|---|---|---|---|---|---|---|---|"
)
READERS = {
    "csv": "import pyarrow.csv; X = np.column_stack(pyarrow.csv.read_csv(path).columns)",
    "parquet": "import pyarrow.parquet as pq; X = np.column_stack(pq.read_table(path).columns)",
    "npy": "X = np.load(path)",
}
FIT_SCRIPT = """
import sys, time, numpy as np, somite
path = sys.argv[1]
{reader}
start = time.perf_counter()
som = somite.SOM((32, 32), scale="standard").fit(X)
print(time.perf_counter() - start, som.quantization_error(X[:10_000]))
"""


def run_python(*arguments: str) -> tuple[float, float, str]:
    """Run Python, and return its seconds, its peak memory in MB and its output."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def run_best_of_three(*arguments: str) -> tuple[float, float, str]:
    return min(run_python(*arguments) for _ in range(3))


def measure_file(path: Path, row_count: int) -> str:
    script = FIT_SCRIPT.format(reader=READERS[path.suffix[1:]])
    total, total_memory, output = run_best_of_three("-c", script, str(path))
    fit, error = map(float, output.split())
    command = ["train", str(path), "-o", str(path.with_suffix(".som")), "--shape", "32x32"]
    train, memory, output = run_best_of_three("-m", "somite", *command, "--json")
    summary = json.loads(output)
    if summary["rows"] != row_count or summary["quantization_error"] > 1.05 * error:
        sys.exit(f"expected {row_count} rows and a quantization error near {error}, got {summary}")
    return (
        f"| {path.suffix[1:]} | {path.stat().st_size / 1e6:.0f} | {total - fit:.2f} | {fit:.2f} "
        f"| {train:.2f} | {train / total:.2f} | {total_memory:.0f} | {memory:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=32)
    parser.add_argument("--formats", nargs="+", choices=READERS, default=list(READERS))
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", directory)
        print(f"--help: {run_best_of_three('-m', 'somite', '--help')[0]:.3f} s\n\n{HEADING}")
        for extension in options.formats:
            path = Path(directory, f"data.{extension}")
            run_python("-c", WRITE_SCRIPT, str(path), str(options.rows), str(options.columns))
            print(measure_file(path, options.rows), flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
