"""Keeping compiled code only saves time."""

import errno

from ribolex.core.jit import kernel


def double(number):
    return 2 * number


def test_a_full_or_damaged_cache_does_not_stop_a_kernel(tmp_path, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", fill_up)
        assert kernel(double)(2) == 4
    assert kernel(double)(3) == 6
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(bytes(index.stat().st_size))
    assert kernel(double)(4) == 8
    assert any(index.read_bytes())
