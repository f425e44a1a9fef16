"""probtext beside its peers. scripts/benchmark runs these."""
