#!/bin/sh
# Run one site's Postfix and Dovecot, as root, until standard input ends: that is, however antilab ends.
# Usage: serve.sh FOLDER DOMAIN POSTFIX_MASTER DOVECOT
set -eu
folder=$1
cd "$folder"
umask 022

servers=
stop() {
    for server in $servers; do kill -s KILL -- "$server" "-$server" 2> /dev/null || :; done
    wait
    cd /
    rm -rf "$folder"/queue "$folder"/data "$folder"/mail "$folder"/dovecot "$folder"/dovecot-state
}
trap stop EXIT
trap exit HUP INT TERM

mkdir queue queue/pid
install -d -m 700 -o postfix data
(cd queue && install -d -m 700 -o postfix incoming active deferred defer bounce trace flush hold corrupt private public)
install -d -m 700 -o dovecot -g dovecot mail
chown postfix milter

# Each leads a process group of its own, which holds all its children.
setsid "$3" -c "$folder" -s < /dev/null &
servers=$!
DOVECOT_HOSTDOMAIN=$2 setsid "$4" -F -c "$folder/dovecot.conf" < /dev/null &
servers="$servers $!"

read -r _ || :
