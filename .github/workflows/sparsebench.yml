name: sparsebench

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - name: Compare the merge with the branch that it joins
        shell: bash # with pipefail, so that tee does not hide the status
        run: |
          base=HEAD^1
          # A pull request accepts a change by naming a commit that has it in .ci/baseline.
          if [ -f .ci/baseline ] && ! git diff --quiet HEAD^1 HEAD -- .ci/baseline; then base=$(cat .ci/baseline); fi
          sparsebench check --format markdown -- "$base" | tee -a "$GITHUB_STEP_SUMMARY"
