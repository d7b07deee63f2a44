"""Normalised iterative hard thresholding (Blumensath and Davies, 2010), without the safeguard on its step."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class IHT(RegressorMixin, BaseEstimator):
    def __init__(self, k=10, max_iter=300, tol=1e-6):
        self.k, self.max_iter, self.tol = k, max_iter, tol

    def fit(self, X, y):
        means = X.mean(axis=0)
        X, centred = X - means, y - y.mean()
        w = np.zeros(X.shape[1])
        support = self._largest(centred @ X)
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            descent = (centred - X[:, support] @ w[support]) @ X
            curvature = np.sum((X[:, support] @ descent[support]) ** 2)
            if curvature == 0:
                break
            moved = w + descent * np.sum(descent[support] ** 2) / curvature  # the exact step within the support
            support, previous, w = self._largest(moved), w, np.zeros_like(w)
            w[support] = moved[support]
            if np.linalg.norm(w - previous) <= self.tol * np.linalg.norm(w):
                break
        self.coef_, self.intercept_ = w, y.mean() - means @ w
        return self

    def _largest(self, values):
        return np.argsort(-np.abs(values))[: self.k]

    def predict(self, X):
        return X @ self.coef_ + self.intercept_
