#!/usr/bin/env bats
# What `check` and `run` say of a node's certificate.
load common

node_named() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node1 -keyout node.key -out node.pem "$@"
    cat >weir.yaml <<END
rules: each.cep
state: state
http: "127.0.0.1:0"
kafka: {bootstrap.servers: "127.0.0.1:1"}
sources: {e: {topic: e}}
cluster: {name: c, listen: "127.0.0.1:9481", tls: {ca: node.pem, certificate: node.pem, key: node.key}}
END
}

@test "a certificate that names the advertised host passes the check" {
    node_named -addext subjectAltName=DNS:127.0.0.1,IP:127.0.0.1
    run -0 "$WEIR" check --strict -c weir.yaml
}

@test "one that does not is a warning in a check, and stops a node" {
    node_named
    run -2 "$WEIR" check --strict -c weir.yaml
    says "warning: a node cannot start with this certificate"
    says "subjectAltName=DNS:127.0.0.1,IP:127.0.0.1"
    run -1 timeout 20 "$WEIR" run
    says "node.pem does not name 127.0.0.1"
}
