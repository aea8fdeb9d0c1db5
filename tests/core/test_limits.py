"""A job's limits, read from mock control groups on a mock host of 64 cores and 512 GB."""

import os
import sys

import pytest

from ribolex.api.batch import affordable_workers
from ribolex.core import threads
from ribolex.core.threads import thread_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
GB = 1 << 30
JOB = "system.slice/slurmstepd.scope/job_7"
V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/"
CENTOS = "9:memory:/job/step\n4:cpuacct,cpu:/job/step\n1:name=systemd:/user.slice"
QUOTA = {"quota": 300_000, "period": 100_000}


@pytest.mark.parametrize(
    ("memberships", "files", "variables", "cores", "gigabytes"),
    [
        ("", {}, {}, 64, 512),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, {}, 64, 512),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 7 * GB}, {}, 3, 7),
        (f"0::/{JOB}/step_0", {f"{JOB}/memory.max": 9 * GB, "other/memory.max": GB}, {}, 64, 9),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 9}, {}, 64, 512),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": 18, "cpu,cpuacct/cpu.cfs_period_us": 9}, {}, 2, 512),
        (CENTOS, {f"cpu,cpuacct/job/cpu.cfs_{n}_us": us for n, us in QUOTA.items()}, {}, 3, 512),
        (CENTOS, {"memory/job/memory.limit_in_bytes": 5 * GB}, {}, 64, 5),
        (V1, {"memory/memory.limit_in_bytes": 2 * GB}, {}, 64, 2),
        ("", {}, {"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "8", "MEM_PER_CPU": "2048"}, 4, 8),
        ("", {}, {"CPUS_ON_NODE": "8", "MEM_PER_NODE": "16384"}, 8, 16),
        ("", {}, {"CPUS_PER_TASK": "", "MEM_PER_NODE": "0"}, 64, 512),
    ],
)
def test_the_tightest_limit_holds(
    memberships, files, variables, cores, gigabytes, tmp_path, monkeypatch, request
):
    for name, content in {"own": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(threads, "_MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "environ", {f"SLURM_{name}": each for name, each in variables.items()})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 512, "SC_PAGE_SIZE": GB}.get)
    threads.usable_cores.cache_clear()
    request.addfinalizer(threads.usable_cores.cache_clear)
    assert (thread_count(), threads.usable_memory()) == (cores, gigabytes * GB)
    assert affordable_workers(cores) == max(min(cores, gigabytes // 3), 1)
