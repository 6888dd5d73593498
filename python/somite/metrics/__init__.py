"""Quality measures, density estimates and transition counts of a fitted map.

Each function takes `(som, X, ...)` with any `X` that `SOM.fit` accepts, and uses the map's metric
and scale. Rows with no observed value are ignored. No function allocates a full matrix of
distances between rows, or between rows and units.
"""

from ._density import pmatrix, ustar
from ._distortion import distortion
from ._neighbors import neighborhood_preservation, trustworthiness
from ._topology import kaski_lagus, topographic_product
from ._transitions import transitions

__all__ = [
    "distortion",
    "kaski_lagus",
    "neighborhood_preservation",
    "pmatrix",
    "topographic_product",
    "transitions",
    "trustworthiness",
    "ustar",
]
