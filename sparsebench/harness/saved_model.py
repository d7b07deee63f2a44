"""A fitted linear model with its encoding, as plain data that is stored as JSON and applied to new rows."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from sparsebench.common import Array
from sparsebench.engines.predict import linear_product
from sparsebench.problems.columns import Kind
from sparsebench.problems.encoding import Categories, Encoding, Numbers, encode
from sparsebench.problems.files.header import find_column, folded
from sparsebench.problems.files.source import Source
from sparsebench.problems.observations import Observations
from sparsebench.problems.tables import notes_on_features, read_columns, refuse_faults

FORMAT = 1
FILE = "model.json"
INVERSE_LINKS: dict[str, Any] = {"identity": np.asarray, "logit": special.expit, "log": np.exp}


class Predictions(NamedTuple):
    """A row for each row of a file, and what was done to read it."""

    table: pd.DataFrame
    notes: list[str]


class SavedModel(NamedTuple):
    """`INVERSE_LINKS[link](encode(encoding, rows) @ coef + intercept)`, in the file's units."""

    encoding: Encoding
    coef: Array
    intercept: float
    link: str
    classes: list[Any]  # of a binary outcome, whose second has that as its probability
    solver: str

    def pruned(self) -> "SavedModel":
        """Without the columns that have no effect, which new rows then need not have."""
        parts = np.split(self.coef, np.cumsum([len(column.terms) for column in self.encoding])[:-1])
        used = [k for k, part in enumerate(parts) if part.any()]
        coef = np.concatenate([np.empty(0), *(parts[k] for k in used)])
        return self._replace(encoding=[self.encoding[k] for k in used], coef=coef)

    def to_json(self) -> str:
        """With its format version."""
        plain = {"encoding": [column._asdict() for column in self.encoding], "coef": self.coef.tolist()}
        return json.dumps({"format": FORMAT} | self._asdict() | plain, indent=1, ensure_ascii=False) + "\n"

    def predict(self, source: Source) -> Predictions:
        """For every row of the file, in its order."""
        with source.reading():
            matrix = source.matrix(None, (), needs_target=False)
            rows, linear, notes = self._on_table(source) if matrix is None else self._on_matrix(matrix)
        mean = INVERSE_LINKS[self.link](linear + self.intercept)
        if not self.classes:
            return Predictions(pd.DataFrame({"row": rows, "prediction": mean}), notes)
        labels = np.where(mean > 0.5, self.classes[1], self.classes[0])
        return Predictions(pd.DataFrame({"row": rows, "prediction": labels, "probability": mean.clip(0, 1)}), notes)

    def _places(self, names: list[str]) -> list[int]:
        exact = {name: place for place, name in enumerate(names)} if len(set(names)) == len(names) else {}
        known = set(map(folded, names))
        if missing := [column.name for column in self.encoding if folded(column.name) not in known]:
            raise ValueError(f"the model needs columns that it lacks: {', '.join(map(repr, missing))}.")
        return [exact[c.name] if c.name in exact else find_column(names, c.name) for c in self.encoding]

    def _on_table(self, source: Source) -> tuple[Any, Array, list[str]]:
        text = [column.name for column in self.encoding if isinstance(column, Categories)]
        frame = source.table(self.encoding[0].name if self.encoding else None, text)
        read = read_columns(frame, source.decimal)  # all of them, since any may show the decimal mark
        columns = [
            read[place]._replace(kind=Kind.CATEGORIES if isinstance(part, Categories) else Kind.NUMBERS)
            for part, place in zip(self.encoding, self._places(list(frame.columns)), strict=True)
        ]
        refuse_faults(columns, in_file=False)
        values = pd.DataFrame(dict(enumerate(column.values() for column in columns)), pd.RangeIndex(len(frame)))
        notes = notes_on_features([column for column in columns if column.kind is Kind.NUMBERS])
        return frame.index, encode(self.encoding, values) @ self.coef, [*notes, *self._unseen(values)]

    def _unseen(self, values: pd.DataFrame) -> list[str]:
        pairs = zip(self.encoding, values.items(), strict=True)
        unseen = [p.name for p, (_, c) in pairs if isinstance(p, Categories) and not c.dropna().isin(p.levels).all()]
        names = ", ".join(map(repr, unseen))
        return [f"Levels that were rare or unseen in training get the average effect, in {names}."] if unseen else []

    def _on_matrix(self, matrix: Observations) -> tuple[Any, Array, list[str]]:
        if self.coef.size != len(self.encoding) or any(isinstance(part, Categories) for part in self.encoding):
            raise ValueError("the model was fitted to a table with categories or gaps, and this file holds a matrix.")
        model, coef = self, np.zeros(matrix.X.shape[1])
        if sparse.issparse(matrix.X):  # such a file leaves out the features that are all zero
            known = set(matrix.names)
            has = np.array([part.name in known or not part.name[1:].isdecimal() for part in self.encoding], bool)
            model = self._replace(coef=np.where(has, self.coef, 0.0)).pruned()
        coef[model._places(matrix.names)] = model.coef
        return np.arange(1, len(matrix.y) + 1), linear_product(matrix.X, coef), []


def load_model(folder: Path) -> SavedModel:
    """The one that `compare --out` stored there."""
    path = folder / FILE
    if not path.is_file():
        raise ValueError(f"{folder} holds no {FILE}. Make one with `sparsebench compare FILE --out {folder}`.")
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if (version := stored.pop("format")) == FORMAT:
            encoding = [(Categories if "levels" in column else Numbers)(**column) for column in stored["encoding"]]
            model = SavedModel(**stored | {"encoding": encoding, "coef": np.array(stored["coef"], float)})
            if model.link not in INVERSE_LINKS or model.coef.size != sum(len(part.terms) for part in encoding):
                raise ValueError("its link or its coefficients have been changed")
            return model
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a sparsebench model: {error!r}") from error
    raise ValueError(f"{path} has format {version}, and this sparsebench reads format {FORMAT}. Upgrade it.")
