"""Whatever reads the log or the audit's stream may stall or go away."""

import fcntl
import json
import os
import subprocess
import threading
import uuid
from contextlib import ExitStack, suppress

import pytest

from harness import binary, request, wait_until
from harness.firewall import _arguments

POLICY = """
[roles.default]
read = ["res.partner.category"]
write = ["res.partner.category"]
delete = ["res.partner.category"]
approve = ["*.unlink"]
"""
TAG = "res.partner.category"
MORE_THAN_THE_LOG_QUEUE_HOLDS = 4400


class Pipe:
    """Full from the start, so that its writer stalls until `read` is called."""

    def __init__(self, stack):
        reading, self.writing = os.pipe()
        self.reader, self.lines = os.fdopen(reading, "rb"), []
        stack.callback(self.reader.close)
        os.write(self.writing, b"\n" * fcntl.fcntl(self.writing, fcntl.F_SETPIPE_SZ, 4096))

    def read(self):
        def collect():
            with suppress(ValueError):
                for line in filter(bytes.strip, self.reader):
                    self.lines.append(json.loads(line))

        threading.Thread(target=collect, daemon=True).start()


@pytest.fixture
def serve(start_firewall):
    """`serve("stdout")` starts a firewall with that stream in a full pipe, and gives both."""
    with ExitStack() as stack:

        def start(*piped):
            firewall, pipe = start_firewall(POLICY, serve=False, audit_stdout=True, threads=1), Pipe(stack)
            firewall.first_id = last_id(firewall) + 1
            log = stack.enter_context(firewall.log_file.open("ab"))
            streams = {"stdout": log, "stderr": log} | dict.fromkeys(piped, pipe.writing)
            command = [binary("odoo-firewall"), "serve", *_arguments(firewall.flags)]
            firewall.process = subprocess.Popen(command, env=firewall.env, cwd=firewall.directory, **streams)
            os.close(pipe.writing)
            stack.callback(firewall.kill)
            wait_until(lambda: request(f"{firewall.admin_url}/readyz").status == 200, "the firewall is ready", 180)
            return firewall, pipe

        yield start


def refuse(firewall, count):
    """Each is a line of the log, and up to the ration a line of the audit too."""
    for _ in range(count):
        assert firewall.client().call("res.users", "search", domain=[]).code == "model_not_allowed"


def create(firewall):
    return firewall.client().call(TAG, "create", vals_list={"name": uuid.uuid4().hex}).value


def last_id(firewall):
    return int(firewall.run("audit", "verify").stdout.split()[-1].split(":")[0])


def own_ids(firewall):
    """Of the links that it has appended since it started."""
    return list(range(firewall.first_id, last_id(firewall) + 1))


def announced_as_lost(firewall):
    lines = [json.loads(line) for line in firewall.log.splitlines() if "stream were lost" in line]
    return [number for line in lines for number in range(line["first_id"], line["last_id"] + 1)]


@pytest.mark.parametrize("piped", [["stdout"], ["stdout", "stderr"]], ids="+".join)
def test_with_a_stalled_reader_calls_and_health_go_on_and_sigterm_ends_the_process(serve, piped):
    firewall, _ = serve(*piped)
    refuse(firewall, 50)
    tag = create(firewall)
    assert firewall.client().call(TAG, "unlink", tag).code == "approval_required"
    assert firewall.client().call(TAG, "search_count", domain=[]).value
    assert [request(f"{firewall.admin_url}/{page}", timeout=10).status for page in ("healthz", "readyz")] == [200, 200]

    firewall.process.terminate()
    assert firewall.wait(timeout=15) == 0
    if "stderr" not in piped:
        assert announced_as_lost(firewall) == own_ids(firewall)


def test_readers_that_resume_get_every_entry_and_the_number_of_log_lines_dropped(serve):
    firewall, pipe = serve("stdout", "stderr")
    refuse(firewall, MORE_THAN_THE_LOG_QUEUE_HOLDS)
    assert firewall.client().call(TAG, "unlink", create(firewall)).code == "approval_required"
    entries = own_ids(firewall)

    pipe.read()
    wait_until(lambda: any(line.get("id") == entries[-1] for line in pipe.lines), "the stream has caught up")
    assert [line["id"] for line in pipe.lines if "hash" in line][: len(entries)] == entries
    dropped = wait_until(lambda: sum(line.get("dropped", 0) for line in pipe.lines), "the loss is announced")
    assert dropped >= MORE_THAN_THE_LOG_QUEUE_HOLDS - 4097


def test_each_line_that_a_closed_pipe_loses_is_announced(serve):
    firewall, pipe = serve("stdout")
    pipe.reader.close()
    assert create(firewall)
    every = own_ids(firewall)
    wait_until(lambda: announced_as_lost(firewall) == every, "the log names the entries")
    assert "Broken pipe" in firewall.log
    assert firewall.stop() == 0
