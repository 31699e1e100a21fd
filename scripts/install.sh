# shellcheck shell=bash
# What the other scripts use to install things. Progress goes to standard error.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/stream-job

has() {
    command -v "$1" >/dev/null
}

# debian_install PACKAGE...
debian_install() {
    if ! has apt-get; then
        echo "error: install your system's equivalent of Debian's $*, then run this again" >&2
        exit 1
    fi
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "installing $*" >&2
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# conda_install PREFIX PACKAGE...
conda_install() {
    echo "installing ${*:2} into $1" >&2
    micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" >&2
}

# install_once PREFIX FUNCTION: calls FUNCTION PREFIX, unless an earlier call got to its end.
install_once() {
    [[ -e $1/.complete ]] && return
    mkdir -p "$(dirname "$1")"
    (
        if has flock; then flock 9; fi
        [[ -e $1/.complete ]] && exit
        rm -rf "$1"
        "$2" "$1"
        touch "$1/.complete"
    ) 9>"$1.lock"
}
