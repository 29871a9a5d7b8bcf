name: crm114
description: The CRM114 discriminator, with its OSB classifier.
interface: python
entry: filter.py:Filter
needs: {crm: crm114}
version: crm -v
copy_state: true
params:                   # as in CRM114's mailfilter.cf
  good_threshold: 5       # ham above this pR
  spam_threshold: -5      # spam below this pR; between the two it is unsure
  decision_length: 16000  # the bytes of a message that count
