"""What a `.cod`, `.wts` or `.npy` file has no field for, as one JSON line that other tools skip."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from somite._som import SOM
from somite.io._inference._names import normalize_column_names
from somite.io._options import SCALED_UNITS


@dataclass(frozen=True)
class ExportMetadata:
    """Each field is None where the exported file alone gives the right value."""

    names: list[str] | None = None
    read_options: dict[str, str] | None = None
    scale: list[float] | None = None
    parameters: dict[str, str | bool] | None = None

    @classmethod
    def from_som(cls, som: SOM, scaled: bool) -> Self:
        """Describe `som.codebook_` or, if `scaled`, `som.codebook_ * som.scale_`."""
        model = som._model
        if np.all(som.scale_ == 1):
            return cls(model.names, model.read_options or None)
        if scaled:
            return cls(get_scaled_names(som), {SCALED_UNITS: "true"})
        return cls(model.names, model.read_options or None, som.scale_.tolist())

    @classmethod
    def find(cls, lines: Iterable[str]) -> Self:
        """Parse the line that `format` wrote, if `lines` has one."""
        for line in lines:
            if line.startswith(("# somite {", "% somite {")):
                try:
                    return cls(**json.loads(line[line.index("{") :]))
                except (ValueError, TypeError) as error:
                    raise ValueError(f"its somite metadata line is damaged ({error})") from None
        return cls()

    def format(self, comment_character: str) -> str:
        """Return the comment line, in ASCII. It also marks the file as one that somite wrote."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return f"{comment_character} somite {json.dumps(fields)}\n"


def get_single_word_names(names: list[str]) -> list[str]:
    """Return distinct names without white space."""
    return normalize_column_names(["_".join(name.split()) for name in names])


def get_scaled_names(som: SOM) -> list[str]:
    """Return names such as `alcohol*1.235`, which no column in the original units matches."""
    names = get_single_word_names(som._model.names or [""] * som.n_features_in_)
    return normalize_column_names(
        [
            name if multiplier == 1 else f"{name}*{multiplier:.6g}"
            for name, multiplier in zip(names, som.scale_, strict=True)
        ]
    )
