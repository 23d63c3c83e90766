#!/usr/bin/env bash
# Usage: system-packages.sh NAME...
# Installs the Debian packages that are missing. A name that ends in ? is optional.
set -euo pipefail

installed() { [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

# A stub that only fetches a snap does not count.
offered() {
    [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] && $(apt-cache depends "$1") != *snapd* ]]
}

can_be_root() { ((EUID == 0)) || command -v sudo >/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# --no-remove: a clash with the machine's own database server must stop us, not uninstall it.
apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# PostgreSQL's package would create a cluster and start it. The tests make their own.
forgo_system_cluster() {
    local folder=/etc/postgresql-common/createcluster.d
    setting=$folder/knowledge-mirror.conf
    as_root mkdir -p "$folder" &&
        trap 'as_root rm -f "$setting"' EXIT &&
        as_root tee "$setting" <<<"create_main_cluster = false" >/dev/null
}

install_required() {
    can_be_root || return
    echo "Installing system packages: $*"
    # One broken third-party source fails the update, though the others were fetched.
    as_root apt-get update -qq || echo "The package lists could not all be updated." >&2
    if [[ " $* " == *" postgresql "* ]]; then forgo_system_cluster || return; fi
    apt_install "$@"
}

required=() optional=()
for name; do
    if installed "${name%\?}"; then continue; fi
    if [[ $name == *\? ]]; then optional+=("${name%\?}"); else required+=("$name"); fi
done

if ((${#required[@]})) && ! install_required "${required[@]}"; then
    echo "Packages are missing. As root, run this and then try again:" >&2
    echo "  apt-get update && apt-get install --no-install-recommends ${required[*]}" >&2
    exit 1
fi
for name in "${optional[@]}"; do
    if can_be_root && offered "$name"; then
        echo "Installing the optional package $name"
        if apt_install "$name"; then continue; fi
    fi
    echo "Going on without the optional package $name." >&2
done
