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
      - run: python -m pip install --editable '.[test,lint,peers,dask]'
      - run: ruff check . && ruff format --check .
      - run: mypy
      - run: python -m pytest -n 2 -q

  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - name: Compare with the base of the pull request
        shell: bash # with pipefail, so that tee does not hide the status
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: sparsebench check "$BASE" --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
