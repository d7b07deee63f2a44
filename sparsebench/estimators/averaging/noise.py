"""The first fit, from which the averaging methods take their start and the noise level."""

from sparsebench.engines.averaging.noise import Pilot, empty_pilot, pilot_from
from sparsebench.engines.design import Design
from sparsebench.engines.folds import N_FOLDS
from sparsebench.estimators.descent.hadamard_cv import HadamardGDCV
from sparsebench.estimators.inputs import Data


def pilot_fit(data: Data, design: Design) -> Pilot:
    """The pilot on all rows of a standardised design, whose y is not constant."""
    if data.y.size < N_FOLDS:
        return empty_pilot(design)
    model = HadamardGDCV(fit_intercept=design.fit_intercept).fit(data.X, data.y)
    least_mse = min(path.mean(axis=1).min() for path in (model.refit_mse_path_, model.average_mse_path_))
    return pilot_from(design, model.coef_, least_mse)
