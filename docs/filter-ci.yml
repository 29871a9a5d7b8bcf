# For a repository that has its filter in the folder filter/. Save this as .github/workflows/filter.yml, and set the
# repository variable ANTILAB to what pip should install: the git+https address of antilab, with a tag or commit.
name: filter
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install antilab
        run: pip install "$ANTILAB"
        env: {ANTILAB: "${{ vars.ANTILAB }}"}
      - name: Check
        run: antilab filter check filter
      # A seed gives the same rates every time, so set these limits just beyond your present ones.
      # The default corpus is generated mail. For real mail, add --corpus.
      - name: Measure
        run: antilab runs 20 --seed 1 --filter filter --require 'tp_rate.mean>0.3' --require 'fp_rate.mean<0.2'
      - name: Pack
        run: antilab filter pack filter
      - uses: actions/upload-artifact@v4
        with: {name: filter, path: filter.tar.gz}
