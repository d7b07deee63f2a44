"""The middle of several runs, and the band around it."""

import numpy as np
import pandas as pd

BANDS = {"median": "middle half of the runs", "mean": "mean ± standard error"}


def middle_and_band(values: pd.Series, by: pd.Series | pd.Index, statistic: str) -> pd.DataFrame:
    """For each value of `by`, in order: the median and quartiles, or the mean and one standard error either side."""
    groups = values.groupby(by)
    if statistic == "mean":
        middle, error = groups.mean(), groups.sem()
        return pd.DataFrame({"middle": middle, "low": middle - error, "high": middle + error})
    band = pd.DataFrame({"middle": groups.median(), "low": groups.quantile(0.25), "high": groups.quantile(0.75)})
    band.loc[groups.size() < 2, ["low", "high"]] = np.nan
    return band


def by_budget(points: pd.DataFrame, x: str, y: str, statistic: str) -> pd.DataFrame:
    """The middle of y and its band at each budget, in the order of the budget, indexed by the middle of x.

    A run that has ended keeps its last point. Otherwise the middle would jump to that of the slower runs.
    """
    keys = [key for key in ("seed", "fold") if key in points]
    repeat = points.groupby([*keys, "budget"], dropna=False).cumcount()  # tells apart problems with the same seed
    run = points.groupby([*keys, repeat], dropna=False).ngroup()

    def carried_on(column: str) -> pd.DataFrame:
        table = pd.DataFrame({"budget": points["budget"], "run": run, "value": points[column].astype(float)})
        values = table.pivot(index="budget", columns="run", values="value").ffill().stack().dropna()
        return middle_and_band(values, values.index.get_level_values("budget"), statistic)

    band = carried_on(y)
    return band if x == "budget" else band.set_axis(pd.Index(carried_on(x)["middle"]))
