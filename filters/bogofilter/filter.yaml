name: bogofilter
description: Bayesian filter with Robinson-Fisher scores and an unsure band.
interface: python
entry: filter.py:Filter
needs: {bogofilter: bogofilter, bogoutil: bogofilter}
version: bogofilter -V
copy_state: true
params:                # bogofilter's own defaults
  spam_cutoff: 0.99    # spam from this score up
  ham_cutoff: 0.45     # ham up to this score; between the two it is unsure
  min_dev: 0.375
  robs: 0.0178
  robx: 0.52
