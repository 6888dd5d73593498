"""Cell geometry, colors, labels and text that the plots and the report share."""

from .._extras import require

require("matplotlib")
