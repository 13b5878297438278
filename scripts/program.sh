#!/usr/bin/env bash
# Runs a program that would take too long to build from source: the one on PATH, or else a packaged one, which it fetches.
#
#   program.sh helm|promtool|actionlint|ruff|mypy|prometheus-alertmanager [ARGUMENT...]
set -euo pipefail

name=${1:?name a program}
home=${XDG_CACHE_HOME:-$HOME/.cache}/sandwatch/programs/$name
PATH=$PATH:$home/bin:$home/usr/bin

require() {
  command -v "$1" >/dev/null || { echo "$name is missing: install it, or $1, which can fetch it" >&2; exit 1; }
  echo "fetching $name into $home" >&2
}

from_conda() {
  require micromamba
  micromamba create -y -q -p "$home" -c conda-forge "$1" >/dev/null
}

# Unpacked, because installing the package would start a server.
from_debian() {
  require apt-get
  mkdir -p "$home"
  (
    cd "$home"
    apt-get download -qq "$1" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$1"; }
    dpkg-deb -x ./*.deb .
    rm ./*.deb
  ) >&2
}

command -v "$name" >/dev/null || case $name in
  helm) from_conda kubernetes-helm=4.2.0 ;;
  actionlint) from_conda actionlint=1.7.12 ;;
  ruff) from_conda ruff=0.16.9 ;;
  mypy) from_conda mypy=2.3.0 ;;
  promtool) from_debian promtool 2>/dev/null || from_debian prometheus ;; # Only some releases package it apart.
  prometheus-alertmanager) from_debian prometheus-alertmanager ;;
  *) echo "$name is not a program that this script can fetch" >&2; exit 2 ;;
esac
# Debian's Alertmanager reads its templates only from /usr/share, which is not ours to write in. So a copy of it
# gets another path of the same length, which leads to the unpacked folder through an open descriptor.
if [ -e "$home/usr/bin/prometheus-alertmanager" ]; then
  if [ ! -e "$home/bin/$name" ]; then
    mkdir -p "$home/bin"
    copy=$(mktemp "$home/bin/.XXXXXX")
    LC_ALL=C sed 's|/usr/share/prometheus/|/dev/fd/9//prometheus/|g' "$home/usr/bin/$name" >"$copy"
    chmod 755 "$copy"
    mv "$copy" "$home/bin/$name"
    hash -r
  fi
  exec 9<"$home/usr/share"
fi
exec "$@"
