"""Runs one pickled call, and overwrites the file with the pickled result."""

import pickle
import sys
from pathlib import Path

if __name__ == "__main__":
    path = Path(sys.argv[1])
    call = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps(call()))
