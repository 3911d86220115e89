"""Whether a retrained model takes the place of the current one."""

import numpy as np

from labelstore.db.models import Training
from labelstore.records import Floats
from labelstore.settings import TaskSettings

_STANDARD_ERRORS = 2
_LEAST_THAT_MATTERS = 0.01


def should_promote(
    current: Training, settings: TaskSettings, old_errors: Floats, new_errors: Floats
) -> tuple[bool, str | None]:
    """Whether to promote, and an explanation if the new model is clearly worse.

    The errors are on the same items of `val`, with NaN where a model has no prediction. A model
    that the user has just chosen is promoted whatever it scores.
    """
    both = ~np.isnan(old_errors + new_errors)
    loss = (new_errors - old_errors)[both]
    if len(loss) < 2:
        return True, None
    noise = _STANDARD_ERRORS * loss.std(ddof=1) / np.sqrt(len(loss))
    if loss.mean() <= max(noise, _LEAST_THAT_MATTERS):
        return True, None
    worse = (
        f"its error on {len(loss):,} items of val is {new_errors[both].mean():.3f}, "
        f"and that of version {current.version} is {old_errors[both].mean():.3f}"
    )
    if settings.promote == "always" or settings.model != current.model:
        return True, f"In use as the settings ask, though {worse}."
    return False, f'Kept but not promoted: {worse}. To use it anyway, set promote = "always".'
