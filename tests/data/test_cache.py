import os

import numpy as np
import pytest

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample, spread

DTYPE = np.dtype([("value", "i8")])


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path / "cache"))
    for number in range(10):
        (tmp_path / str(number)).write_text(str(number))
    return [Sample(str(number), tmp_path / str(number), ()) for number in range(10)]


class Reader:
    def __init__(self, fail_at=None):
        self.seen, self.fail_at = [], fail_at

    def __call__(self, batch):
        if any(sample.id == self.fail_at for sample in batch):
            raise KeyboardInterrupt
        self.seen += [sample.id for sample in batch]
        return np.array([(int(sample.path.read_text()),) for sample in batch], DTYPE)


def values(samples, reader, producer="one"):
    return Cache("test", producer, DTYPE).get(samples, reader, batch_size=3)[:]["value"].tolist()


def test_an_interrupted_fill_resumes_and_drops_a_torn_tail(samples):
    with pytest.raises(KeyboardInterrupt):
        values(samples, Reader(fail_at="7"))
    for name in ("records.bin", "keys.bin"):
        with (Cache("test", "one", DTYPE).folder / name).open("ab") as file:
            file.write(b"torn")
    reader = Reader()
    assert values(samples[::-1], reader) == list(range(9, -1, -1))
    assert sorted(reader.seen) == ["6", "7", "8", "9"]


def test_a_changed_photo_or_producer_is_computed_again(samples):
    values(samples, Reader())
    samples[2].path.write_text("7")
    os.utime(samples[2].path, (1, 1))
    same, other = Reader(), Reader()
    assert values(samples, same)[2] == 7
    assert same.seen == ["2"]
    values(samples, other, producer="two")
    assert len(other.seen) == 10


def test_a_limit_is_spread_over_all_groups():
    samples = [Sample(str(i), None, (), group=str(i // 20)) for i in range(100)]
    assert [sample.group for sample in spread(samples, 10)] == list("0011223344")


@pytest.mark.parametrize("kept", [0, 20, 40, None])
def test_lost_records_are_computed_again(samples, kept):
    holder = Cache("test", "one", DTYPE)  # It stands for an app that was running all along.
    holder.get(samples[1:8], Reader())
    records = holder.folder / "records.bin"
    records.unlink() if kept is None else records.write_bytes(records.read_bytes()[:kept])
    assert values(samples[::-1], Reader()) == list(range(9, -1, -1))
    assert holder.get(samples, Reader())[:]["value"].tolist() == list(range(10))
