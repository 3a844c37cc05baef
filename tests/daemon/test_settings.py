"""Options, variables and the TOML file; and the log."""

import logging

import click
import pytest

from predinf_service.cli.main import predinf
from predinf_service.common.errors import UserError
from predinf_service.config.settings import Broker
from predinf_service.runtime import process
from predinf_service.runtime.logs import LINES_PER_SUBJECT, PERIOD_SECONDS, Throttle
from predinf_service.serve import daemon


@pytest.fixture
def parse(monkeypatch, tmp_path):
    """The arguments that `predinf serve ...` would give the daemon."""

    def parsed(*arguments, toml=None):
        calls = []
        monkeypatch.setattr(process, "run", lambda main, _: calls.append(main))
        if toml is not None:
            (tmp_path / "predinf.toml").write_bytes(toml)
            arguments += ("--config", str(tmp_path / "predinf.toml"))
        predinf.main(["serve", *arguments], standalone_mode=False)
        assert calls[0].func is daemon.serve
        return calls[0].keywords

    return parsed


def test_defaults(parse):
    given = parse()
    assert (str(given["broker"]), given["filters"]) == ("mqtt://localhost:1883", ("#",))
    assert (given["http"].host, given["http"].port) == ("127.0.0.1", 9464)


def test_an_option_beats_a_variable_beats_the_file(parse, monkeypatch, tmp_path):
    monkeypatch.setenv("PREDINF_PREFIX", "variable")
    monkeypatch.setenv("PREDINF_SENSITIVITY", "2")
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfpass word\r\n")
    toml = b"""\xef\xbb\xbfprefix = "file"\r
sensitivity = 3
max-streams = 7
mqtt_version = 5
subscribe = "dryer plug/#"
username = "me"
password_file = "secret"
exclude = ["a/#"]
[[streams]]
match = "b"
bins = 4
"""
    given = parse("--prefix", "option/", toml=toml)
    learning, broker = given["learning"], given["broker"]
    assert (learning.prefix, learning.sensitivity, learning.max_streams) == ("option", 2, 7)
    assert (learning.rules.exclude, learning.rules.for_stream("b").bins) == (("a/#",), 4)
    assert (given["filters"], broker.password, broker.version) == (
        ("dryer plug/#",),
        "pass word",
        "5",
    )


@pytest.mark.parametrize(
    ("arguments", "toml", "words"),
    [
        ("", b"brokre = 'x'", "did you mean broker"),
        ("", b"password = 'hunter2'", "did you mean password_file"),
        ("", b"broker = ", "not valid TOML"),
        ("", b"broker = ['a']", "plain value"),
        ("", b"max_streams = 0", "max-streams"),
        ("", b"[[streams]]\nmatch = 'a'\nbins = 'many'", "bins"),
        ("", "prefix = 'é'".encode("utf-16"), "UTF-8"),
        ("--broker http://me:hunter2@host", None, "must start with mqtt://"),
        ("--broker mqtt://me:hunter2/x@host", None, "bad host or port"),
        ("--broker mqtt://host:99999", None, "bad host or port"),
        ("--broker mqtt://host/a/topic", None, "--subscribe"),
        ("--broker mqtt://a..b", None, "bad host"),
        ("--subscribe a/#/b", None, "whole last level"),
        ("--prefix a/+", None, "may not hold"),
        ("--http 9464x", None, "HOST:PORT"),
        ("--sensitivity nan", None, "above 0"),
        (f"--ca-file {__file__}", None, "mqtts://"),
        (f"--broker mqtts://host --ca-file {__file__}", None, "cannot read certificates"),
        (f"--password-file {__file__}", None, "no --username"),
    ],
)
def test_a_mistake_is_named(parse, arguments, toml, words):
    with pytest.raises((UserError, click.ClickException)) as caught:
        parse(*arguments.split(), toml=toml)
    error = caught.value
    message = error.format_message() if isinstance(error, click.ClickException) else str(error)
    assert words in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("box", "mqtt://box:1883"),
        ("box:1884", "mqtt://box:1884"),
        ("mqtts://me:hunter2@[::1]/", "mqtts://[::1]:8883"),
        ("wss://box/mqtt?token=x", "wss://box:443"),
    ],
)
def test_broker_urls(url, shown):
    assert str(Broker.parse(url)) == shown
    assert "hunter2" not in repr(Broker.parse(url))


def test_the_log_neither_floods_nor_obeys_control_characters():
    throttle = Throttle()

    def line(created):
        record = logging.makeLogRecord({"msg": "%s", "args": ("a\n\x1b[2J",), "created": created})
        return record.getMessage() if throttle.filter(record) else None

    lines = [text for _ in range(100) if (text := line(0.0))]
    assert len(lines) == LINES_PER_SUBJECT
    assert lines[0].isprintable()
    assert f"{100 - LINES_PER_SUBJECT} lines like this" in line(PERIOD_SECONDS)
