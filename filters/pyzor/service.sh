# pyzord, on the run's own address and port. Only the run's instances have the key of its one account.
set -eu
if ! /usr/bin/python3 -c 'import dbm.gnu' 2> /dev/null; then
    echo "pyzord needs Python's gdbm module. Install it: sudo apt install python3-gdbm" >&2
    exit 1
fi
cd "$ANTILAB_STATE"
echo "antilab : $ANTILAB_SECRET" > pyzord.passwd
echo "check report whitelist : antilab : allow" > pyzord.access
exec pyzord --homedir "$ANTILAB_STATE" --address "$ANTILAB_ADDRESS" --port "$ANTILAB_PORT"
