#!/bin/sh
# Makes sure that there is a Redis server: from conda-forge into .tools, or the system's packages.
set -eu
have() { command -v "$1" >/dev/null 2>&1; }
have redis-server || have valkey-server || {
    tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
    for conda in micromamba mamba conda; do
        if have $conda && $conda create -q -y -p "$tools/redis" --override-channels -c conda-forge redis-server; then
            mkdir -p "$tools/bin"
            ln -sf ../redis/bin/redis-server "$tools/bin/"
            exit
        fi
    done
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    if have apt-get; then
        $sudo apt-get update -qq
        $sudo apt-get install -y -qq redis-server
    elif have dnf; then
        $sudo dnf install -y valkey || $sudo dnf install -y redis
    elif have brew; then
        brew install redis
    else
        echo "Install redis-server or valkey-server, then run make again." >&2
        exit 1
    fi
}
