#!/usr/bin/env bash
# Usage: mysql.sh DIR PORT
# Becomes a MySQL server on 127.0.0.1:PORT with its data in DIR. It has the database rlog, and a
# user rlog who may make more whose names start so. The user rlog_admin may change its settings, to
# try a switchover. The password of both is in DIR/password.
set -euo pipefail
umask 077
mkdir -p "$1"
cd "$1"
mysqld=$(readlink -f "$(command -v mysqld)")
# The X plugin would listen on every address.
options=(--no-defaults --user="$(id -un)" --datadir="$PWD/data" --mysqlx=OFF --performance-schema=OFF)
if [[ ! -f password ]]; then
  "$mysqld" "${options[@]}" --initialize-insecure --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0
  od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >password
fi
cat >init.sql <<SQL
ALTER USER root@localhost ACCOUNT LOCK;
CREATE DATABASE IF NOT EXISTS rlog;
CREATE USER IF NOT EXISTS rlog@'127.0.0.1' IDENTIFIED BY '$(<password)';
GRANT ALL ON \`rlog%\`.* TO rlog@'127.0.0.1';
CREATE USER IF NOT EXISTS rlog_admin@'127.0.0.1' IDENTIFIED BY '$(<password)';
GRANT SYSTEM_VARIABLES_ADMIN ON *.* TO rlog_admin@'127.0.0.1';
SQL
# The socket's path is relative to the data directory, since a long one is refused.
exec "$mysqld" "${options[@]}" --init-file="$PWD/init.sql" --bind-address=127.0.0.1 --port="$2" --socket=socket \
  --skip-name-resolve --skip-log-bin --max-connections=1000 --innodb-buffer-pool-size=1G --innodb-redo-log-capacity=256M
