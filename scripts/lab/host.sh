# shellcheck shell=bash
# What the labs need of their machine: Linux, root, packages, a directory and a network namespace.
# Whoever sources this sets DIR, NETNS and TOOLS.

die() {
  echo "$*" >&2
  exit 1
}

usage() {
  awk 'NR > 1 && !/^#/ {exit} NR > 1 {print substr($0, 3)}' "$0" >&2
  exit 2
}

require_linux_root() {
  [ "$(uname -s)" = Linux ] || die "The lab needs Linux, and this is $(uname -s)."
  [ "$(id -u)" = 0 ] || die "The lab needs root, to make network namespaces and run containers: use sudo, keeping Go on PATH."
}

# install_debian PACKAGE...
install_debian() {
  command -v apt-get >/dev/null || die "The lab installs its programs with apt-get, which is missing: use Debian, or a Debian virtual machine."
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 \
    "${missing[@]}" >/dev/null
}

# install_conda PROGRAM PACKAGE... puts the packages in $TOOLS, unless the program is there already.
install_conda() {
  [ ! -x "$TOOLS/bin/$1" ] || return 0
  shift
  command -v micromamba >/dev/null || die "The lab installs $* with micromamba, which is missing: install it and put it on PATH."
  local verb=create
  [ ! -d "$TOOLS/conda-meta" ] || verb=install
  echo "installing $*" >&2
  micromamba "$verb" -y -q -p "$TOOLS" -c conda-forge "$@" >/dev/null
}

inside() { nsenter --net="/run/netns/$NETNS" "$@"; }

has_network() { [ -e "/run/netns/$NETNS" ]; }

# A lab is taken down by killing and deleting all that it holds, so it claims only what is unused.
claim() {
  [[ $DIR == /* && $DIR != *[[:space:]]* ]] || die "LAB_DIR must be an absolute path with no spaces, not '$DIR'."
  [ -z "$(ls -A "$DIR" 2>/dev/null)" ] || die "$DIR holds files that are not a lab's: set LAB_DIR to a new directory."
  ! has_network || die "The network namespace $NETNS is in use: set LAB_NETNS to another name."
  mkdir -p "$DIR"
  [ -O "$DIR" ] || die "$DIR belongs to another user: set LAB_DIR to a new directory."
  ip netns add "$NETNS"
  echo "$NETNS" >"$DIR/netns"
  inside ip link set lo up
}

claimed() { [ -f "$DIR/netns" ]; }

unmount_under() { awk -v dir="$1/" 'index($2, dir) == 1 {print $2}' /proc/mounts | sort -r | xargs -r umount -l; }

release() {
  # Whatever is left in the namespace was started by `up` or `run`.
  ip netns pids "$NETNS" 2>/dev/null | xargs -r kill -9 2>/dev/null || true
  unmount_under "$DIR"
  ip netns del "$NETNS" 2>/dev/null || true
  # A process that is still dying may write one more file.
  rm -rf "$DIR" 2>/dev/null || { sleep 1; rm -rf "$DIR"; }
}

# spawn NAME COMMAND... starts a daemon in the namespace, logging to $DIR/NAME.log.
spawn() {
  local name=$1
  shift
  printf '%s\0' "$@" >"$DIR/$name.args"
  setsid nsenter --net="/run/netns/$NETNS" "$@" </dev/null >>"$DIR/$name.log" 2>&1 &
  echo $! >"$DIR/$name.pid"
  disown
}

# running NAME succeeds while a daemon lives. The namespace tells it from a process that reuses its id.
running() { [ -f "$DIR/$1.pid" ] && [ "/proc/$(<"$DIR/$1.pid")/ns/net" -ef "/run/netns/$NETNS" ]; }

# signal SIGNAL NAME signals a daemon and waits for its end.
signal() {
  running "$2" || return 0
  kill "-$1" "$(<"$DIR/$2.pid")"
  for _ in $(seq 300); do
    running "$2" || return 0
    sleep 0.1
  done
}

# await COMMAND... runs a command in the namespace until it succeeds.
await() {
  local deadline=$((SECONDS + 180))
  until inside "$@" >/dev/null 2>&1; do
    if [ $SECONDS -ge $deadline ]; then
      tail -n 5 "$DIR"/*.log >&2
      die "Timed out waiting for: $*"
    fi
    sleep 0.5
  done
}

# A lab that is up knows its namespace; a new one is named after its directory.
DIR=$(realpath -m "$DIR" 2>/dev/null || echo "$DIR")
if claimed; then NETNS=$(cat "$DIR/netns"); else NETNS=${NETNS:-$(basename "$DIR")}; fi
