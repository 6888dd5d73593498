"""scikit-learn's tags, metadata routing and `set_output` for `SOM`, which must not import it."""

import sys
from collections.abc import Mapping
from typing import Any

from ._extras import require

#: For each method, the arguments that a meta-estimator can route to it.
ROUTABLE_ARGUMENTS = frozendict(
    fit=("sample_weight", "callback", "callback_every", "resume"),
    partial_fit=("sample_weight", "half_life"),
    score=("sample_weight",),
)
OUTPUT_CONTAINERS = ("default", "pandas", "polars")
OUTPUT_COLUMNS = ("som0", "som1")

type Requests = Mapping[tuple[str, str], bool | str | None]


def add_requests(requests: Requests, method: str, aliases: Mapping[str, Any]) -> Requests:
    """Return `requests` with the given alias for each argument of `method`."""
    if not require("sklearn").get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)"
        )
    if unknown_names := aliases.keys() - set(ROUTABLE_ARGUMENTS[method]):
        raise TypeError(f"SOM.{method} has no routable argument {min(unknown_names)!r}")
    requests = {**requests, **{(method, name): alias for name, alias in aliases.items()}}
    build_routing(requests)  # Validates the aliases.
    return requests


def build_routing(requests: Requests) -> Any:
    """Return a `MetadataRequest`. Routing an argument that has no request is an error."""
    routing = require("sklearn.utils.metadata_routing").MetadataRequest(owner="SOM")
    for method, names in ROUTABLE_ARGUMENTS.items():
        for name in names:
            getattr(routing, method).add_request(param=name, alias=requests.get((method, name)))
    return routing


def wrap_positions(positions: Any, X: Any, container: str | None) -> Any:
    """Return `positions` in `container`, or if that is None in scikit-learn's global one."""
    if container is None and (sklearn := sys.modules.get("sklearn")):
        container = sklearn.get_config()["transform_output"]
    if container in (None, "default") or hasattr(positions, "dask"):
        return positions
    if container == "polars":
        return require("polars").DataFrame(positions, list(OUTPUT_COLUMNS), orient="row")
    pandas = require("pandas")
    index = X.index if isinstance(X, pandas.DataFrame) else None
    return pandas.DataFrame(positions, index, list(OUTPUT_COLUMNS), copy=False)


def build_tags() -> Any:
    """Return the tags of a transformer that accepts sparse rows and missing values."""
    utils = require("sklearn.utils")
    return utils.Tags(
        estimator_type=None,
        target_tags=utils.TargetTags(required=False),
        transformer_tags=utils.TransformerTags(),
        input_tags=utils.InputTags(sparse=True, allow_nan=True),
    )
