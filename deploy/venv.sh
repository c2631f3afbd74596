# shellcheck shell=sh
# Sourced from the top of the checkout by deploy/up, deploy/run and tests/run.

find_python() {
    for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Error: agentmem needs Python 3.11 or newer. Install it, or name it in PYTHON." >&2
    return 1
}

# install_checkout REQUIREMENT: makes .venv hold the checkout, editable, at the pinned versions.
# pip runs only when its inputs have changed, so a second start is quick and needs no network.
install_checkout() {
    inputs=$({ pwd -P; cat pyproject.toml constraints.txt; } | cksum)
    if [ -x .venv/bin/python ] && grep -Fqsx "$inputs $1" .venv/installed; then
        return
    fi
    if ! .venv/bin/pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv --clear .venv
    fi
    echo "Installing into .venv ..." >&2
    grep -Fqs "$inputs " .venv/installed || rm -f .venv/installed
    .venv/bin/pip install --quiet --disable-pip-version-check -e "$1" -c constraints.txt >&2
    echo "$inputs $1" >>.venv/installed
}
