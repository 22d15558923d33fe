"""The `Model` of whatever a user has fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted
lazy from sklearn import pipeline, preprocessing

from affinitas.estimator import AffinityPropagation
from affinitas.metrics.checking import as_dense
from affinitas.model import Model
from affinitas.runtime.arrays import Floats
lazy from affinitas import text


def model_of(fitted: Any, X: Any = None) -> Model:
    """`X` is the user's consent to a model that holds every training point."""
    if isinstance(fitted, Model):
        return fitted
    if isinstance(fitted, AffinityPropagation):
        return _of_estimator(fitted, X)
    if isinstance(fitted, pipeline.Pipeline):
        return _of_pipeline(fitted, X)
    if isinstance(fitted, text.TextClusters):
        return replace(_of_estimator(fitted.estimator, X), encoder=fitted.encoder)
    raise TypeError(
        f"Expected an AffinityPropagation, a Pipeline or TextClusters; got {type(fitted).__name__}."
    )


def _of_estimator(estimator: AffinityPropagation, X: Any) -> Model:
    model = estimator.as_model()
    if model.metric.takes == "objects":
        raise ValueError("A model whose affinity is a function cannot be saved without pickle.")
    if (training := model.metric.state().get("training")) is not None:
        given = None if X is None else as_dense(model.metric.validate(X))
        if given is None or not np.array_equal(given, training):
            raise ValueError(
                f"{model.affinity!r} paths run through the training points, so the file will hold "
                "them all: pass them as X."
            )
    return model


def _of_pipeline(whole: Any, X: Any) -> Model:
    check_is_fitted(whole)
    *steps, last = (step for _, step in whole.steps if step not in (None, "passthrough"))
    model = model_of(last, whole[:-1].transform(X) if steps and X is not None else X)
    for step in reversed(steps):
        if model.preparation or model.takes_text or model.points is None:
            raise ValueError(f"A {type(step).__name__} cannot be saved in front of this model.")
        if type(step) is text.TextEncoder:
            model = replace(model, encoder=step, columns=None)
        else:
            scaling = np.array([_scaling(step), *(() if model.scaling is None else model.scaling)])
            columns = tuple(getattr(step, "feature_names_in_", ())) or None
            model = replace(model, scaling=scaling, columns=columns)
    return model


def _scaling(step: Any) -> Floats:
    """A scaler's centre, scale, and least and greatest result, for each column."""
    centre, scale, bounds = 0.0, 1.0, (-np.inf, np.inf)
    match type(step):
        case preprocessing.StandardScaler:
            centre = step.mean_ if step.with_mean else centre
            scale = step.scale_ if step.with_std else scale
        case preprocessing.RobustScaler:
            centre = step.center_ if step.with_centering else centre
            scale = step.scale_ if step.with_scaling else scale
        case preprocessing.MinMaxScaler:
            centre, scale = -step.min_ / step.scale_, 1 / step.scale_
            bounds = step.feature_range if step.clip else bounds
        case preprocessing.MaxAbsScaler:
            scale, bounds = step.scale_, (-1, 1) if step.clip else bounds
        case other:
            raise ValueError(
                f"A pipeline with a {other.__name__} cannot be saved without pickle. A saved model "
                "takes StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler and TextEncoder."
            )
    return np.array(
        [np.full(step.n_features_in_, part, float) for part in (centre, scale, *bounds)]
    )
