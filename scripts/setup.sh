# shellcheck shell=bash
# Sourced by the scripts and the Odoo fixture: installs what they need, once for all checkouts.

project=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/..")
export ODOO_FIXTURE_HOME=${ODOO_FIXTURE_HOME:-/var/tmp/odoo-firewall-fixture}

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# PostgreSQL runs under its own account when we are root, and must be able to enter.
[ -d "$ODOO_FIXTURE_HOME" ] || install -d -m 755 "$ODOO_FIXTURE_HOME"
[ -O "$ODOO_FIXTURE_HOME" ] ||
  die "$ODOO_FIXTURE_HOME belongs to another user. Set ODOO_FIXTURE_HOME to a directory of your own."

# locked NAME COMMAND...: one run at a time for each name. A daemon must close descriptor 9.
locked() (
  exec 9>"$ODOO_FIXTURE_HOME/$1.lock"
  flock -w 2 9 || { say "waiting for another run ($1)" && flock 9; }
  "${@:2}"
)

# slowly MESSAGE LOG COMMAND...: sends the output to LOG, and shows its last line now and then.
slowly() {
  local message=$1 log=$2 parent=$BASHPID ticker status
  say "$message"
  show_progress "$log" "$parent" >&2 9>&- &
  ticker=$!
  # In the foreground, so that Ctrl-C reaches it; not before `||`, which would switch off its `set -e`.
  set +e
  (set -e && "${@:3}") >"$log" 2>&1
  status=$?
  set -e
  kill "$ticker"
  ((status == 0)) && return
  tail -n 30 "$log" >&2
  die "failed while $message. The whole output is in $log."
}

show_progress() {
  local log=$1 parent=$2 seconds=0
  while sleep 1 && kill -0 "$parent" 2>/dev/null; do
    ((++seconds % 10)) ||
      printf '    %3d s  %.90s\n' "$seconds" "$(tail -n 1 "$log" | sed -E 's/^[0-9 :,-]+ [A-Z]+ [^:]*: //')"
  done
}

need_packages() {
  local missing=() package
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || locked apt install_packages "${missing[@]}"
}

install_packages() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "install these Debian packages as root, then run this again: $*"
    apt=(sudo "${apt[@]}")
  fi
  say "installing Debian packages: $*"
  "${apt[@]}" update >&2
  slowly "unpacking them" "$ODOO_FIXTURE_HOME/apt.log" "${apt[@]}" install -y --no-install-recommends "$@"
}

# python_environment DIRECTORY REQUIREMENTS [PYTHON]: a venv that holds the pinned requirements.
python_environment() {
  local venv=$1 requirements=$2 python=${3:-/usr/bin/python3} stamp
  stamp=$venv/.installed-$(sha256sum <"$requirements" | cut -c 1-16)
  [ -e "$stamp" ] && return
  need_packages python3-venv ca-certificates
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  slowly "installing ${requirements#"$project"/}" "$venv/pip.log" \
    "$venv/bin/python" -m pip install --progress-bar off --requirement "$requirements"
  touch "$stamp"
}

# Puts pytest, ruff, mypy and the Odoo client libraries on the PATH.
use_test_tools() {
  locked tools python_environment "$ODOO_FIXTURE_HOME/tools" "$project/tests/requirements.txt"
  export PATH=$ODOO_FIXTURE_HOME/tools/bin:$PATH
}

# Installs the JavaScript clients and linter into this checkout.
use_node_packages() {
  [ "$project/tests/node_modules/.package-lock.json" -nt "$project/tests/package-lock.json" ] && return
  # Node from another source conflicts with Debian's npm, and brings its own.
  command -v npm >/dev/null || need_packages nodejs npm
  slowly "installing tests/package.json" "$ODOO_FIXTURE_HOME/npm.log" \
    npm ci --prefix "$project/tests" --no-audit --no-fund --ignore-scripts
}

# Debian 12 has only Compose 1, so it comes from conda-forge where micromamba is at hand.
use_compose() {
  command -v micromamba >/dev/null || return 0
  locked compose install_compose
  export PATH=$PATH:$ODOO_FIXTURE_HOME/compose/bin
}

install_compose() {
  [ -x "$ODOO_FIXTURE_HOME/compose/bin/docker-compose" ] ||
    slowly "installing Docker Compose" "$ODOO_FIXTURE_HOME/compose.log" \
      micromamba create --yes --prefix "$ODOO_FIXTURE_HOME/compose" --channel conda-forge docker-compose
}

need_compilers() {
  command -v cargo >/dev/null || die "cargo is not on the PATH. Install Rust from https://rustup.rs."
  need_packages gcc libc6-dev
}

# build_while_installing CARGO_COMMAND VERSION...: Odoo's install keeps one core busy, so the build runs beside it.
build_while_installing() {
  local cargo_command=$1 version building
  need_compilers
  say "building (cargo $cargo_command)"
  # shellcheck disable=SC2086 # the command is several words
  cargo $cargo_command --locked --workspace >"$ODOO_FIXTURE_HOME/build-$$.log" 2>&1 &
  building=$!
  use_test_tools
  for version in "${@:2}"; do fixture install "$version"; done
  tail --lines 3 --follow --pid "$building" "$ODOO_FIXTURE_HOME/build-$$.log" >&2
  wait "$building" || die "the build failed. The whole output is in $ODOO_FIXTURE_HOME/build-$$.log."
  rm "$ODOO_FIXTURE_HOME/build-$$.log"
}

fixture() { "$project/tests/odoo/odoo" "$@"; }

# clean_up_at_exit VERSION:PORT...: stops those Odoos, PostgreSQL and our background jobs, but nothing that ran already.
clean_up_at_exit() {
  local odoo
  to_stop=()
  for odoo; do ODOO_PORT=${odoo#*:} fixture status "${odoo%:*}" || to_stop+=("$odoo"); done
  postgres_ran=
  if fixture postgres-status; then postgres_ran=yes; fi
  trap clean_up EXIT
}

clean_up() {
  local odoo job
  for job in $(jobs -pr); do kill "$job"; done
  wait
  for odoo in "${to_stop[@]}"; do ODOO_PORT=${odoo#*:} fixture down "${odoo%:*}"; done
  [ -n "$postgres_ran" ] || fixture postgres-down
}
