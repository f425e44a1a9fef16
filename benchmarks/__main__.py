import inspect

import click

from benchmarks import gpu, ingestion, interfaces, scale, tables, tagger, tagger_quality
from benchmarks.common import DATA, SAMPLE, call_in_new_process

BENCHMARKS = {
    "sample": tables.measure_sample,
    "paper-size": tables.measure_paper_size,
    "untuned": tables.measure_untuned,
    "gram": tables.measure_gram,
    "ingestion": ingestion.measure_ingestion,
    "full-year": scale.measure_full_year,
    "memory": scale.measure_memory_limit,
    "dask": scale.measure_dask,
    "reading": scale.measure_reading,
    "gpu": gpu.measure_tables,
    "gpu-peer": gpu.measure_peer,
    "gpu-full-year": gpu.measure_full_year,
    "tagger": tagger.measure_prediction,
    "tagger-quality": tagger_quality.measure_quality,
    "training-growth": tagger_quality.measure_growth,
    "interfaces": interfaces.measure_interfaces,
}
LISTING = "\n\n".join(f"{name}: {inspect.getdoc(benchmark)}" for name, benchmark in BENCHMARKS.items())


@click.command(epilog=LISTING)
@click.argument("names", metavar="[NAME]...", nargs=-1, type=click.Choice([*BENCHMARKS, "all"]))
def main(names: tuple[str, ...]) -> None:
    """Run the named benchmarks, or `all`. The default is `sample`. Keep the machine otherwise idle."""
    if not SAMPLE.exists() and names != ("ingestion",):
        raise click.UsageError(
            f"{SAMPLE.name} is not in {DATA}. Set PROBTEXT_DATA to the directory that holds it."
        )
    for name in BENCHMARKS if "all" in names else names or ["sample"]:
        print(f"== {name}")
        call_in_new_process(BENCHMARKS[name])


main(prog_name="scripts/benchmark")
