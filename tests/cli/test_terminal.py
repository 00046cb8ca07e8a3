"""Real processes on a pseudo-terminal, and what can befall them."""

import json
import re
import resource
import signal
import time
from pathlib import Path

import pexpect
import pytest

MOVES = ["up", "right", "down", "left"]
INTERVIEW = "ask field.toml --answers field.jsonl --regret 0"


def write_field(side):
    """A person so careless that no number of answers settles where they are going."""
    chart = "\n".join(
        ["A" + "." * (side - 2) + "B", *["." * side] * (side - 2), "S".center(side, ".")]
    )
    Path("field.toml").write_text(
        f"discount = 0.99\nslip = 0.2\nrationality = 0.1\nmap = '''\n{chart}\n'''\n"
        "[weights]\nA = [0, 0.1, 0.2, 0.3]\nB = [0, 0.1, 0.2, 0.3]"
    )


@pytest.fixture(autouse=True)
def field(folder):
    write_field(11)


def on_disk():
    *lines, _ = Path("field.jsonl").read_bytes().split(b"\n")
    return [json.loads(line) for line in lines[1:]]


def shown(child):
    return child.logfile_read.getvalue()


def reply(child, typed):
    child.expect_exact("> ")
    child.sendline(typed)


def finish(child, timeout=-1):
    child.expect(pexpect.EOF, timeout=timeout)
    child.close()
    assert "Traceback" not in shown(child)
    return child.exitstatus


def test_killing_an_interview_at_any_moment_loses_no_acknowledged_answer(spawn, rng):
    kept = []
    for _ in range(6):
        child, typed = spawn(INTERVIEW), rng.choice(MOVES, 12).tolist()
        reply(child, "\n".join(typed))
        child.expect_exact("Saved: ")
        time.sleep(rng.uniform(0, 0.05))
        child.kill(signal.SIGKILL)
        finish(child)
        assert bool(kept) == (f"Resuming after {len(kept)} answer" in shown(child))
        acknowledged = len(re.findall("Saved: ", shown(child)))
        now = [event["answer"] for event in on_disk()]
        # The kill may fall between saving an answer and saying so.
        assert now in (kept + typed[:acknowledged], kept + typed[: acknowledged + 1])
        kept = now
    assert len({event["state"] for event in on_disk()}) == len(kept)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_is_reported_and_the_answer_can_be_given_again(spawn):
    child = spawn(INTERVIEW)
    reply(child, "up")
    child.expect_exact("> ")
    before = Path("field.jsonl").read_bytes()
    usual = resource.prlimit(child.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (len(before) + 20, usual[1]))
    child.sendline("down")
    child.expect_exact("Not saved: field.jsonl")
    assert Path("field.jsonl").read_bytes() == before
    resource.prlimit(child.pid, resource.RLIMIT_FSIZE, usual)
    reply(child, "left")
    reply(child, "quit")
    assert finish(child) == 0
    assert "Saved: down" not in shown(child)
    assert [event["answer"] for event in on_disk()] == ["up", "left"]


def test_an_interview_holds_its_file_until_ctrl_c_ends_it(spawn, askwise):
    child = spawn(INTERVIEW)
    reply(child, "up")
    child.expect_exact("> ")
    second = askwise(INTERVIEW, typed="down\n")
    assert (second.code, second.out) == (1, "")
    assert "another interview is writing to field.jsonl" in second.err
    assert askwise("check field.toml --answers field.jsonl --json").json["observations"] == 1

    child.sendintr()
    assert finish(child) == 130
    assert "run again with --answers field.jsonl" in shown(child)
    assert askwise(INTERVIEW, typed="down\n").code == 0
    assert [event["answer"] for event in on_disk()] == ["up", "down"]


def test_ctrl_c_stops_a_ranking_that_would_take_an_hour(spawn):
    write_field(201)
    child = spawn("rank field.toml")
    child.expect(r"\d+%|\d+/\d+")
    time.sleep(0.5)
    child.sendintr()
    assert finish(child, timeout=20) == 130
