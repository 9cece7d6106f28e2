# Each test starts in an empty folder, with a rule that alerts on every event.
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../../.." && pwd)
WEIR=${WEIR:-$ROOT/build/weir}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    echo 'rule each { match e alert "{n}" }' >each.cep
}

# Sets $output to the alerts' messages, joined by commas, and $stderr and $status as `run` does.
messages() {
    run --separate-stderr "$WEIR" replay "$@"
    output=$(jq -r .message <<<"$output" | paste -sd,)
    echo "status $status, messages $output, ${stderr:-}"
}

says() {
    [[ ${stderr:-}$output == *"$1"* ]] || { echo "expected '$1' in: ${stderr:-}$output" && false; }
}
