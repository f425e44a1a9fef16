import sys

import pytest

from probtext import ProbtextError, resources


@pytest.mark.parametrize(
    ("text", "size"), [("8G", 8 << 30), ("1500M", 1500 << 20), ("1.5 gb", 3 << 29), ("2GiB", 2 << 30)]
)
def test_parse_size(text, size):
    assert resources.parse_size(text) == size
    assert resources.parse_size(resources.format_size(size + 1)) > size


@pytest.mark.parametrize("text", ["8", "-1G", "1,5G", "G", ""])
def test_ambiguous_size_is_refused(text):
    with pytest.raises(ProbtextError, match="number and a unit"):
        resources.parse_size(text)


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {"pod/memory.max": "1000000", "pod/job/memory.max": "max", "cpu.max": "50000 100000"},
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/",
            {
                "memory/job/memory.limit_in_bytes": "1000000",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_cgroup_limits_apply(tmp_path, monkeypatch, membership, files):
    install_fake_cgroups(tmp_path, monkeypatch, membership, files)
    assert (resources.get_usable_memory(), resources.count_usable_cores()) == (900_000, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")
@pytest.mark.parametrize(
    ("membership", "files", "expected_bytes"),
    [
        ("0::/", {"memory.max": "2000", "memory.high": "1000"}, 1000),
        ("0::/", {"memory.max": "1000", "memory.high": "max", "memory.current": "700"}, 400),
        ("0::/", {"memory.high": "1000", "memory.current": "1500"}, 0),
        ("0::/", {"memory.max": "1000", "memory.current": "40"}, 1000),
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "1000",
                "pod/job/memory.current": "100",
                "pod/memory.max": "2000",
                "pod/memory.current": "1900",
                "pod/memory.stat": "file 900\nshmem 600\nactive_file 100\ninactive_file 200\n",
            },
            500,
        ),
        (
            "4:memory:/",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "900",
                "memory/memory.stat": "inactive_file 50\ntotal_inactive_file 300\n",
            },
            500,
        ),
    ],
)
def test_memory_of_other_processes_is_subtracted(tmp_path, monkeypatch, membership, files, expected_bytes):
    install_fake_cgroups(tmp_path, monkeypatch, membership, files)
    monkeypatch.setattr(resources, "get_resident_memory", lambda: 100)
    assert resources.get_usable_memory() == 0.9 * expected_bytes


def install_fake_cgroups(directory, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    monkeypatch.setattr(resources, "_CGROUP_ROOT", directory)
    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", directory / "membership")
