"""Joining up on hardware that is not here. Only its detection is pretended."""

import os
from unittest import mock

import pytest
import torch

from captionlab import UserError
from captionlab.train import processes


def pretend(monkeypatch, device):
    monkeypatch.setattr(processes, "best_device", lambda: torch.device(device))


def first_of_two():
    return mock.patch.dict(os.environ, LOCAL_RANK="0", WORLD_SIZE="2")


def test_several_processes_are_refused_on_a_mac_however_they_are_started(monkeypatch):
    pretend(monkeypatch, "mps")
    with pytest.raises(UserError, match="Apple's GPU"):
        processes.run_workers(["--version"], 2)
    with first_of_two(), pytest.raises(UserError, match="Apple's GPU"):
        processes.join()


def test_a_group_in_which_a_sum_is_no_sum_is_refused(monkeypatch):
    alone = processes.join()
    monkeypatch.setattr(processes, "Accelerator", lambda **_: alone)
    with first_of_two(), pytest.raises(UserError, match="The 2 processes cannot.*reached 1 "):
        processes.join()


@pytest.mark.parametrize("driver, disabled", [("535.183.01", "1"), ("560.35.03", None)])
def test_two_rtx_40_cards_on_an_old_driver_get_what_accelerate_asks_for(
    monkeypatch, driver, disabled
):
    alone, seen = processes.join(), {}
    pretend(monkeypatch, "cuda")
    cards = ["NVIDIA GeForce RTX 4090"] * 2
    monkeypatch.setattr("accelerate.utils.environment.get_gpu_info", lambda: (cards, 2))
    monkeypatch.setattr("accelerate.utils.environment.get_driver_version", lambda: driver)
    monkeypatch.setattr(processes, "Accelerator", lambda **_: seen.update(os.environ) or alone)
    with mock.patch.dict(os.environ):
        processes.join()
    assert seen.get("NCCL_P2P_DISABLE") == seen.get("NCCL_IB_DISABLE") == disabled
