"""The scaling study, and how findings and claims reach the page and the terminal."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsebench import make_problem, studies
from sparsebench.harness.cells import cell
from sparsebench.harness.environment import describe_environment
from sparsebench.harness.hitting import literal, steps_to_target
from sparsebench.harness.store import read_table
from sparsebench.report.page import write_report
from sparsebench.studies.descent.scaling import STUDY
from sparsebench.studies.exponents import fit_exponent
from sparsebench.studies.runner import store_study
from sparsebench.studies.study import Claim, Study, speedup

ROWS = Path(__file__).parents[1] / "results/reference/scaling.csv"


@pytest.mark.parametrize(("full", "span"), [(False, 16), (True, 64)])
def test_the_scaling_problems_have_more_columns_than_rows(full, span):
    sizes = pd.DataFrame(work.arguments for work in STUDY.cells(full))
    assert (sizes["d"] > sizes["n"]).all()
    assert sizes["n"].max() / sizes["n"].min() >= span


@pytest.mark.parametrize("schedule", ["constant", "increasing"])
def test_the_dense_engine_reaches_the_target_at_the_counted_step(schedule):
    problem = make_problem(250, 600, 5, design="rademacher", signal="spike", amplitude=16)
    steps = int(steps_to_target(problem, schedule))
    before, at = (literal(problem, schedule, t, engine="dense").fit(problem.X, problem.y) for t in (steps - 5, steps))
    assert np.sum((at.coef_ - problem.coef) ** 2) <= problem.minimax_error < np.sum((before.coef_ - problem.coef) ** 2)


def test_an_exponents_interval_covers_though_each_seed_has_its_own_slope():
    rng, sizes, covered = np.random.default_rng(0), np.array([1, 2, 4, 8]), []
    for _ in range(150):
        costs = np.concatenate([sizes ** rng.normal(1.5, 0.1) * rng.lognormal(0, 0.02, 4) for _ in range(3)])
        fit = fit_exponent(pd.DataFrame({"seed": np.repeat(range(3), 4), "n": np.tile(sizes, 3), "y": costs}), "n", "y")
        covered.append(fit.low < 1.5 < fit.high)
    assert 0.9 < np.mean(covered) < 1


def test_the_page_opens_with_the_claim_and_its_figure(tmp_path):
    store_study("scaling", STUDY, read_table(ROWS), tmp_path, "full", describe_environment(1))
    body = re.sub(r'"data:[^"]*"', "", write_report(tmp_path).read_text("utf-8")).partition("<body>")[2]
    opening = body.partition("</header>")[0]
    assert re.search(r"Õ\(n<sup>1.5</sup> d\).*, holds:.*<img.*Lasso takes [\d.]+ s", opening, re.DOTALL)
    assert "-inf" not in body.partition("<script>")[0]
    assert "<table" not in re.sub(r"<details>.*?</details>", "", body, flags=re.DOTALL)


def test_the_headline_says_so_if_increasing_steps_save_nothing():
    rows = read_table(ROWS)
    increasing = (rows["setting"] == "headline") & (rows["solver"] == "hadamard-increasing")
    rows.loc[increasing, "n_iter"] *= np.sqrt(rows.loc[increasing, "n_samples"])
    assert "does not hold" in STUDY.finding(rows)


def one_row():
    return [{"solver": "any"}]


@pytest.mark.parametrize(
    ("claim", "printed", "status"),
    [
        (speedup("Quick", "", (0.99, 0.9, 1.1)), "LEVEL: Quick. Measured 0.99 (95% interval 0.9 to 1.1)", 0),
        (speedup("Quick", "", (0.5, 0.4, 0.6)), "SLOWER, TARGET MISSED: Quick.", 0),
        (speedup("Quick", "", (1.5, 1.4, 1.6), 2), "FASTER, TARGET MISSED: Quick.", 0),
        (Claim("Right", "", 2, high=1, kind="accuracy"), "MISSED: Right. Measured 2; the target is at most 1.", 1),
        (Claim("True", "", np.nan, 1, 2), "FAILS: True. No measurement; it needs from 1 to 2.", 1),
    ],
)
def test_only_science_and_accuracy_decide_the_exit_status(cli, monkeypatch, claim, printed, status):
    study = Study("A study", lambda full: [cell(one_row)], lambda rows: [claim])
    monkeypatch.setattr(studies, "all_studies", lambda: {"one": study})
    result = cli("run", "all", "--tables")
    assert printed in " ".join(result.stdout.split())
    assert result.exit_code == status
