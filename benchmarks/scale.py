"""Runs that exceed memory or one machine, on stories generated from the sample."""

from pathlib import Path
from typing import Any

from benchmarks.cluster import start_local_cluster
from benchmarks.common import (
    PAPER_SIZE,
    Measurement,
    create_temporary_directory,
    describe_agreement,
    measure_command,
    run_table2,
)
from benchmarks.generated import write_stories
from probtext import read_results
from probtext.resources import count_usable_cores

FULL_YEAR = 119_920
ONE_CELL = {"topics": "M13", "kernels": "k2"}  # M13 is about 7% of the stories


def measure_full_year() -> None:
    """k2 on one topic of 119,920 generated stories, within 16 GB. Up to 15 minutes."""
    with create_temporary_directory() as directory:
        stories = write_stories(directory / "generated", FULL_YEAR)
        measurement = run_table2(select_corpus(stories) | ONE_CELL, directory / "run", "--memory=14.9G")
        print(describe_run(directory / "run", measurement))


def measure_memory_limit() -> None:
    """k2 on one topic of 23,360 generated stories, with the whole matrix and within 1500M. About 1 minute."""
    with create_temporary_directory() as directory:
        stories = write_stories(directory / "generated", PAPER_SIZE)
        measure_command("corpus", stories)
        for name, options in (("unbounded", []), ("1500M", ["--memory=1500M"])):
            measurement = run_table2(select_corpus(stories) | ONE_CELL, directory / name, *options)
            print(f"{name}: {describe_run(directory / name, measurement)}")
        print(describe_agreement(directory / "1500M", directory / "unbounded"))


def measure_dask() -> None:
    """Two kernels on three topics of 23,360 generated stories, locally and on Dask. About 2 minutes."""
    with create_temporary_directory() as directory:
        stories = write_stories(directory / "generated", PAPER_SIZE)
        measure_command("corpus", stories)
        changes = select_corpus(stories) | {"topics": ["M13", "E21", "ECAT"], "kernels": ["linear", "k2"]}
        local = run_table2(changes, directory / "local")
        with start_local_cluster(count_usable_cores()) as (address, _):
            remote = run_table2(changes, directory / "dask", "--scheduler", address)
        print(f"local: {describe_run(directory / 'local', local)}")
        print(f"{count_usable_cores()} workers of one thread: {remote.seconds:.1f} s")
        print(describe_agreement(directory / "dask", directory / "local"))


def measure_reading() -> None:
    """`corpus` on 23,360 generated stories and ten times as many. About 1 minute."""
    with create_temporary_directory() as directory:
        for size in (PAPER_SIZE, 10 * PAPER_SIZE):
            stories = write_stories(directory / f"generated-{size}", size)
            cold, warm = (measure_command("corpus", stories) for _ in range(2))
            print(f"corpus, {size:,} generated stories: cold {cold}; warm {warm}")


def select_corpus(path: Path) -> dict[str, Any]:
    return {"corpus": {"source": str(path)}}


def describe_run(directory: Path, measurement: Measurement) -> str:
    manifest = read_results(directory).manifest
    return (
        f"{manifest.corpus.documents:,} generated stories: {measurement}; "
        f"{manifest.folds_without_libsvm} folds without libsvm"
    )
