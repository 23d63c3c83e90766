#!/usr/bin/env bash
# Usage: install.sh run|lint|test
# Installs what that job needs: system packages, then the project into .venv. Does nothing twice.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
    run) lists=(scripts/packages-run.txt) project=. ;;
    lint) lists=(scripts/packages-run.txt) project='.[dev]' ;;
    test) lists=(scripts/packages-run.txt scripts/packages-test.txt) project='.[dev]' ;;
    *) echo "Usage: install.sh run|lint|test" >&2 && exit 2 ;;
esac
read -r -a packages <<<"$(sed 's/#.*//' "${lists[@]}" | tr '\r\n' '  ')"

fail() { echo "$1" >&2 && exit 1; }
has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

find_python() {
    local python
    for python in ${PYTHON:+"$PYTHON"} python3 /usr/bin/python3 python3.14 python3.13 python3.12 python3.11; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

make_venv() {
    local python
    # Ubuntu 22.04's python3 is too old, but it offers 3.11 beside it.
    if ! find_python >/dev/null && has_apt; then scripts/system-packages.sh 'python3.11-venv?'; fi
    python=$(find_python) ||
        fail "Python 3.11 or later, with its venv module, is missing. Install it, and add PYTHON=/path/to/it if it is not on the PATH."
    "$python" -m venv .venv
}

if has_apt; then
    scripts/system-packages.sh "${packages[@]}"
else
    echo "This is not Debian or Ubuntu. Install Python 3.11 or later, and your system's equivalent of: ${packages[*]%\?}" >&2
    command -v git >/dev/null || fail "git is missing. Install it and try again."
fi

[[ -x .venv/bin/python && -x .venv/bin/pip ]] || make_venv

# The install is editable, so only a change of pyproject.toml or of the checkout's place calls for another.
state="$(cksum <pyproject.toml) $(pwd -P)"
if ! grep -qsxF -e "$state $project" -e "$state .[dev]" .venv/installed; then
    echo "Installing Python packages into .venv. The first time takes a minute or two."
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$project"
    echo "$state $project" >.venv/installed
fi
