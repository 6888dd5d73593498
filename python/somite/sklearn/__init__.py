"""scikit-learn estimators. Each takes the parameters of `somite.SOM`, and has its map as `som_`."""

from .._extras import require

require("sklearn")

from ._classifier import SOMClassifier  # noqa: E402
from ._clusterer import SOMClusterer  # noqa: E402
from ._outliers import SOMOutlierDetector  # noqa: E402
from ._regressor import SOMRegressor  # noqa: E402
from ._transformer import SOMTransformer  # noqa: E402

__all__ = ["SOMClassifier", "SOMClusterer", "SOMOutlierDetector", "SOMRegressor", "SOMTransformer"]
