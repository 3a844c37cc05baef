"""Logins and TLS against a real server. Bridge, worker and migrate all connect in the same way."""

import base64
import json
import os
import subprocess

import nkeys
import pytest

from tests.support.jetstream import NatsCluster
from tests.support.programs import PREDINF, Child, error_line, need_program, run_predinf

SECRET = "p@ss/hunter2"


def joins(url, broker, *options, env=None):
    arguments = ("bridge", "--broker", broker.url, "--nats", url, *options)
    with Child(*PREDINF, *arguments, env=env) as bridge:
        bridge.wait_for_output("connected to mqtt")
        return "hunter2" not in bridge.output


def refusal(url, broker, *options, env=None):
    line = error_line(
        run_predinf("bridge", "--broker", broker.url, "--nats", url, *options, env=env)
    )
    assert "hunter2" not in line
    return line


def test_user_and_password(tmp_path, mosquitto):
    (tmp_path / "password").write_text(SECRET + "\n")
    login = f'authorization {{ user: "ada", password: "{SECRET}" }}'
    with NatsCluster(tmp_path, config=login) as nats:
        user = ("--nats-username", "ada")
        assert joins(nats.url, mosquitto, *user, "--nats-password-file", tmp_path / "password")
        assert joins(nats.url.replace("//", "//ada:p%40ss%2Fhunter2@"), mosquitto)
        wrong = {"PREDINF_NATS_PASSWORD": "not hunter2"}
        assert "refused the login" in refusal(nats.url, mosquitto, *user, env=wrong)


def test_token(tmp_path, mosquitto):
    with NatsCluster(tmp_path, config=f'authorization {{ token: "{SECRET}" }}') as nats:
        assert joins(nats.url, mosquitto, env={"PREDINF_NATS_TOKEN": SECRET})
        assert "refused the login" in refusal(nats.url, mosquitto)


def new_key(kind):
    return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), kind)))


def issue(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = {"typ": "JWT", "alg": "ed25519-nkey"}, names | {"nats": {"version": 2, **claims}}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


def test_credentials_file(tmp_path, mosquitto):
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    account, system = new_key(nkeys.PREFIX_BYTE_ACCOUNT), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(["conn", "mem_storage", "disk_storage"], -1)
    accounts = {
        account.public_key.decode(): issue(operator, account, type="account", limits=limits),
        system.public_key.decode(): issue(operator, system, type="account"),
    }
    config = f"""
        operator: "{issue(operator, operator, type="operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {json.dumps(accounts)}
    """
    credentials = tmp_path / "user.creds"
    credentials.write_text(
        f"-----BEGIN NATS USER JWT-----\n{issue(account, user, type='user', **unlimited)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    with NatsCluster(tmp_path, config=config) as nats:
        assert joins(nats.url, mosquitto, "--nats-creds-file", credentials)
        for content in ("", "hunter2\n", credentials.read_text().replace("SU", "??")):
            credentials.write_text(content)
            assert "credentials" in refusal(nats.url, mosquitto, "--nats-creds-file", credentials)


@pytest.fixture
def certificate(tmp_path):
    """One self-signed certificate serves as authority, server and client."""
    files = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ("-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1])
    subprocess.run([need_program("openssl"), *request.split(), *names], check=True)
    return files


def test_tls_with_a_client_certificate(tmp_path, mosquitto, certificate):
    cert, key = certificate
    config = f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}'
    options = ("--nats-ca-file", cert, "--nats-cert-file", cert, "--nats-key-file", key)
    with NatsCluster(tmp_path, config=config) as nats:
        assert joins(nats.url, mosquitto, *options)
        assert "not trusted" in refusal(nats.url, mosquitto)


def test_asking_for_tls_never_falls_back_to_plain_text(nats, mosquitto):
    assert "TLS" in refusal(nats.url.replace("nats://", "tls://"), mosquitto)
