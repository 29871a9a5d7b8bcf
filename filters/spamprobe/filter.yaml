name: spamprobe
description: Bayesian filter on words and pairs of words.
interface: python
entry: filter.py:Filter
needs: {spamprobe: spamprobe}
version: spamprobe -V | cut -d " " -f 1,2
copy_state: true
params:
  threshold: 0.6   # SpamProbe's own default: spam from this score up
