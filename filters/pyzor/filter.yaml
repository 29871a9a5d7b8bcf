name: pyzor
description: Pyzor's digests of reported mail, with a private pyzord that all servers share.
interface: stream
command: /usr/bin/python3 client.py   # the Python that Debian's pyzor library is installed for
service: sh service.sh
abilities: [learn]
needs: {pyzord: pyzor}
version: pyzord --version
params:                    # Pyzor's own defaults
  report_threshold: 0      # mail with more reports than this is spam,
  whitelist_threshold: 0   # unless it has been rescued more often than this
