#!/bin/sh
# Runs each kind's example on a local cluster of its own, and leaves the reports in out/demo.
set -eu
rm -rf out/demo
mkdir -p out/demo
export MUSTER_HOME="$PWD/out/demo/home"
unset MUSTER_STORE MUSTER_BROKER
trap 'muster down' EXIT
trap 'exit 130' INT TERM

muster up --workers 2
for kind in simulation transmission survival plan contribution; do
    printf '\n== %s\n' "$kind"
    muster example "$kind" --out "out/demo/$kind" >/dev/null
    muster run "out/demo/$kind/job.toml" --out "out/demo/$kind"
done
echo
muster status
printf '\nThe reports:\n'
ls -1 "$PWD"/out/demo/*/report.html
