"""Choosing a device, with a stand-in for a GPU. Nothing here shows that CUDA itself works."""

from pathlib import Path

import pytest
import torch

import ribolex
from ribolex.core.errors import DeviceError, UsageError
from ribolex.models import training
from ribolex.models.training import choose_device, on_device

STORED = Path(__file__).parents[1] / "stored" / "format3"
UNSUPPORTED = "CUDA error: no kernel image is available for execution on the device\nMore advice."


@pytest.fixture
def gpu(monkeypatch):
    """Gives PyTorch one GPU, on which making a tensor raises the errors in the list."""
    errors, ones = [], torch.ones

    def make(*shape, device):
        assert device.type == "cuda"
        if errors:
            raise errors[0]
        return ones(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", make)
    training._best_device.cache_clear()
    yield errors
    training._best_device.cache_clear()


def test_a_gpu_that_works_is_taken(gpu, caplog):
    assert choose_device("auto").type == "cuda"
    assert not caplog.text


def test_a_gpu_that_cannot_run_is_passed_over_with_one_warning(gpu, caplog):
    gpu.append(RuntimeError(UNSUPPORTED))
    assert [choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("no kernel image") == 1
    with pytest.raises(DeviceError, match=r"no kernel image.*--device cpu"):
        choose_device("cuda:0")


def test_a_failure_is_the_devices_only_on_a_gpu(gpu):
    with pytest.raises(DeviceError, match="out of memory"), on_device("cuda"):
        raise torch.OutOfMemoryError("CUDA out of memory.")
    with pytest.raises(RuntimeError, match="a bug"), on_device("cpu"):
        raise RuntimeError("a bug")


@pytest.mark.parametrize("name", ["gpu", "cuda:63", "cuda:x", "cpu:1"])
def test_a_missing_device_is_refused(name):
    with pytest.raises(UsageError, match="--device"):
        choose_device(name)


def test_a_mistyped_device_is_refused_where_no_network_would_run_on_it():
    with pytest.raises(UsageError, match="--device must be"):
        ribolex.scan(["UGCAUG"], ["ACGU" * 10], device="gpu")
    with pytest.raises(UsageError, match="--device must be"):
        ribolex.load_model(STORED / "locator.safetensors", device="gpu")
