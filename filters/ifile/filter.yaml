name: ifile
description: Naive Bayes for any number of categories.
interface: python
entry: filter.py:Filter
needs: {ifile: ifile}
version: ifile --version
copy_state: true
params:
  threshold: 0   # spam must rate more than this above every other category
