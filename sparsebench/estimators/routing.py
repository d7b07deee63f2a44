"""scikit-learn's metadata routing, for estimators that hold rows out."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from sparsebench.estimators.inputs import Data, leaves_folds_to_us


class RoutesToSplitter(BaseEstimator):
    """For an estimator with a `cv`, whose `fit` takes `groups`.

    With routing enabled, a splitter gets the metadata that it requests. Where `cv` is None or a number the
    estimator makes the splits itself, so it requests `groups`, unless `set_fit_request` says otherwise.
    """

    cv: Any

    def get_metadata_routing(self) -> MetadataRouter:
        """The metadata that this estimator and its splitter request."""
        own = super().get_metadata_routing()
        if own.fit.requests["groups"] is None:
            own.fit.add_request(param="groups", alias=leaves_folds_to_us(self.cv))
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(own)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def _routed_cv(self, data: Data, sample_weight: ArrayLike | None, groups: ArrayLike | None, **params: Any) -> Any:
        """`cv`, for `data.splits`; or its splits, if it requests any of these arguments of `fit`."""
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(
                    f"{type(self).__name__}.fit takes {sorted(params)} only after "
                    "sklearn.set_config(enable_metadata_routing=True), and only if cv requests it."
                )
            return self.cv
        named = {"sample_weight": sample_weight, "groups": groups}
        given = {name: value for name, value in named.items() if value is not None} | params
        requested = process_routing(self, "fit", **given).splitter.split
        if not requested:
            return self.cv
        if groups is not None:
            requested = {"groups": groups, **requested}
        return self.cv.split(data.X, data.y, **requested)
