"""Content whose classes can be learnt, and models to plug in by import path."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier


def blobs(truth, dimensions=12, apart=1.0, seed=0):
    """float32 [row, feature]: unit noise around one centre for each class."""
    random = np.random.default_rng(seed)
    centres = apart * random.standard_normal((truth.max() + 1, dimensions))
    return (centres[truth] + random.standard_normal((len(truth), dimensions))).astype(np.float32)


def feature_frame(items, features):
    return pd.DataFrame(features).add_prefix("f").assign(item=list(items))


logistic = LogisticRegression()
memoriser = KNeighborsClassifier(1)


def small_network(n_classes):
    from torch import nn

    return nn.Sequential(nn.Flatten(), nn.LazyLinear(16), nn.ReLU(), nn.Linear(16, n_classes))
