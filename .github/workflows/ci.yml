name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable '.[test,lint,docs,peers,dask]'
      - run: ruff check . && ruff format --check .
      - run: mypy
      - run: sphinx-build -W -E -q -c docs . build/manual
      - run: python -m pytest -n 2 -q
