name: skeleton
interface: smtp
start: python3 filter.py
spam_header: "X-Spam-Status: Yes"
score: "^X-Spam-Status: .*score=(\\S+)"
learn: {spam: python3 filter.py spam, ham: python3 filter.py ham}
copy_state: true   # all that it learns is in ANTILAB_STATE, so it need be pre-trained only once
params:
  threshold: 10   # mail that scores above this is spam
