"""Slow, obvious references for the fast routines."""

import numpy as np

# The settings under which an early-stopped estimator is its recursion and nothing more.
PLAIN = {"early_stopping": False, "fit_intercept": False, "standardize": False, "record_every": 1, "store_path": True}


def hadamard_path(X, y, alpha, eta, steps, increasing=False):
    """The iterates w_0 ... w_steps of the talk's two algorithms, line by line."""
    n, d = X.shape
    u, v, m = np.full(d, alpha), np.full(d, alpha), np.ones(d)
    w_max, phase = 4 / 3 * np.abs(X.T @ y / n).max(), 10 * int(np.ceil(np.log(1 / alpha)))
    path = [np.zeros(d)]
    for t in range(1, steps + 1):
        s = 4 * eta * m * (X.T @ (X @ path[-1] - y) / n)
        u, v = u * (1 - s), v * (1 + s)
        path.append(u * u - v * v)
        if increasing and t % phase == 0 and t >= 2 * phase:
            m[np.maximum(u * u, v * v) <= 2.0 ** (-t // phase - 1) * w_max] *= 2
    return np.array(path)


def design_matrix(X, y, weight, fit_intercept, standardize):
    """The weighted, centred and scaled rows and target that a `Design` stands for."""
    share = weight / weight.sum()
    X, y = X - fit_intercept * (share @ X), y - fit_intercept * (share @ y)
    if standardize:
        X = X / np.sqrt(share @ X**2)
    return (np.sqrt(share)[:, None] * X)[weight > 0], (np.sqrt(share) * y)[weight > 0]


def least_squares(X, y, columns):
    w = np.zeros(X.shape[1])
    w[columns] = np.linalg.lstsq(X[:, columns], y)[0]
    return w


def backward_elimination(X, y, columns):
    """The least-squares fit on 0, 1, ... columns, dropping at each step the one that is missed least."""
    columns, fits = list(columns), []
    while columns:
        fits.append(least_squares(X, y, columns))
        rests = [[j for j in columns if j != dropped] for dropped in columns]
        columns = min(rests, key=lambda rest: np.sum((y - X @ least_squares(X, y, rest)) ** 2))
    return np.array([np.zeros(X.shape[1]), *fits[::-1]])


def lasso_objective(X, y, model, alpha):
    return np.mean((y - model.predict(X)) ** 2) / 2 + alpha * np.abs(model.coef_).sum()
