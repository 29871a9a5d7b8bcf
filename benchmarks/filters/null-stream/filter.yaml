name: null-stream
interface: stream
command: /usr/bin/python3 filter.py
