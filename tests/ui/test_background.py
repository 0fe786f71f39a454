import threading
from contextlib import suppress

import pytest

from captionlab.errors import UserError
from captionlab.progress import between_steps
from captionlab.ui.background import Job
from captionlab.ui.gate import Gate, Superseded
from tests.ui.test_services import until


def final_state(job):
    until(lambda: not job.running)
    return job.state


def test_a_job_waits_for_requests_and_can_be_cancelled():
    gate, worked = Gate(), threading.Event()
    with gate.request():
        job = Job(gate, lambda job: job.map("Counting", lambda batch: worked.set(), range(10**8)))
        waited = not worked.wait(0.2)
    was_counting = worked.wait(30) and job.running and job.stage == "Counting"
    job.cancel()
    assert waited and was_counting and final_state(job) == "cancelled"


@pytest.mark.parametrize("first", ["job", "request"])
def test_closing_the_gate_ends_all_work_before_it_returns(first):
    gate, computing = Gate(), threading.Event()

    def compute():
        computing.set()
        try:
            while True:
                between_steps()
        finally:
            computing.clear()

    def request():
        with suppress(Superseded), gate.request():
            compute()

    visitor = threading.Thread(target=request, daemon=True)
    if first == "request":
        visitor.start()
        computing.wait(30)
    job = Job(gate, lambda job: job.run("Computing", 0, compute))
    was_computing = computing.wait(30)
    if first == "job":
        visitor.start()
    gate.close()
    assert was_computing and not computing.is_set()
    assert final_state(job) == "cancelled"
    with pytest.raises(Superseded), gate.request():
        pass


def test_a_job_tells_a_users_fault_and_keeps_any_other_for_the_log(caplog):
    def ending(error):
        def work(job):
            raise error

        job = Job(Gate(), work)
        return final_state(job), job.cause

    assert ending(UserError("No photos.")) == ("failed", "No photos.")
    assert ending(KeyError("/a/private/path")) == ("failed", "The server's log says why.")
    assert "/a/private/path" in caplog.text
    assert final_state(Job(Gate(), lambda job: None)) == "finished"
