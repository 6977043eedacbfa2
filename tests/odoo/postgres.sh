# shellcheck shell=bash
# The fixture's own PostgreSQL cluster. Only the role `odoo` can log in: it has a generated
# password and is no superuser.

cluster=$ODOO_FIXTURE_HOME/postgres
password_file=$ODOO_FIXTURE_HOME/postgres.password
export PGHOST=127.0.0.1 PGPORT=${ODOO_PGPORT:-54339} PGUSER=odoo

# PostgreSQL refuses to run as root.
server_tool() {
  local tool=("$(pg_config --bindir)/$1" "${@:2}")
  ((EUID != 0)) || tool=(/usr/sbin/runuser -u postgres -- "${tool[@]}")
  env --chdir=/ setsid --wait "${tool[@]}" >/dev/null 9>&-
}

create_cluster() {
  local password
  password=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
  rm -rf "$cluster"
  mkdir "$cluster"
  ((EUID != 0)) || chown postgres "$cluster"
  server_tool initdb --auth reject --no-sync --encoding UTF8 --locale C.UTF-8 "$cluster"
  echo "host all odoo 127.0.0.1/32 scram-sha-256" >"$cluster/pg_hba.conf"
  server_tool postgres --single -D "$cluster" -c log_checkpoints=off postgres \
    <<<"CREATE ROLE odoo LOGIN CREATEDB PASSWORD '$password'"
  (umask 077 && echo "$password" >"$password_file")
}

postgres_runs() { [ -e "$password_file" ] && server_tool pg_ctl status -D "$cluster"; }

start_cluster() {
  postgres_runs && return
  [ -e "$password_file" ] || create_cluster
  server_tool pg_ctl start --wait -D "$cluster" --log "$cluster/log" \
    -o "-p $PGPORT -h $PGHOST -k '' -c fsync=off -c jit=off -c max_connections=400" ||
    die "PostgreSQL did not start: see $cluster/log. If port $PGPORT is taken, set ODOO_PGPORT."
}

use_postgres() {
  need_packages postgresql
  locked postgres start_cluster
  PGPASSWORD=$(<"$password_file")
  export PGPASSWORD
}

stop_postgres() {
  postgres_runs || return 0
  server_tool pg_ctl stop --wait --mode fast -D "$cluster"
}

drop_database() { PGOPTIONS=--client-min-messages=warning dropdb --if-exists --force "$1"; }

print_empty_database() {
  local name=scratch_${EPOCHREALTIME//[!0-9]/}_$$
  createdb "$name"
  echo "postgres://$PGUSER:$PGPASSWORD@$PGHOST:$PGPORT/$name"
}
