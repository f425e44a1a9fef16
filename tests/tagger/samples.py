"""Small corpora, and the model file taken apart by its documented layout."""

import gzip
import json
import random

import numpy as np

from probtext.kernels import KERNELS

SENTENCES = [
    ("Farmers harvested the wheat before the storms arrived", ["farming"]),
    ("The barley harvest was poor and farmers lost money", ["farming", "finance"]),
    ("Tractors ploughed the fields for winter wheat", ["farming"]),
    ("Cattle grazed in the fields beside the barn", ["farming"]),
    ("Farmers sowed barley and oats in 12 fields", ["farming"]),
    ("The bank raised its interest rates again", ["finance"]),
    ("Investors sold shares as interest rates climbed", ["finance"]),
    ("Banks lent less money to small investors", ["finance"]),
    ("Shares in the bank fell by 3 percent", ["finance"]),
    ("The striker scored twice in the final match", ["sport"]),
    ("The goalkeeper saved a penalty and the team won", ["sport"]),
    ("Our team lost the match after a late penalty", ["sport"]),
    ("The club paid a lot of money for a new striker", ["finance", "sport"]),
    ("Fans cheered at the café when the team scored", ["sport"]),
]
TEXTS, LABELS = map(list, zip(*SENTENCES, strict=True))
NEW_TEXTS = [
    "Harvesting wheat and barley",
    "Rates, rates and investors",
    "A penalty at the café",
    "zebra",
    "",
]

CHARACTERS = {"analyzer": "char", "ngram_range": [1, 3]}
COMPOSITE_KERNEL = {
    "name": "sum",
    "weights": [0.4, 0.3, 0.2, 0.1, 0],
    "kernels": [
        {"name": "linear"},
        {"name": "k2", "weighting": "idf", "features": CHARACTERS},
        {
            "name": "sum",
            "kernels": ["hellinger", {"name": "bm25", "features": {"ngram_range": [1, 2], "min_df": 2}}],
        },
        {"name": "product", "kernels": ["linear", {"name": "gaussian", "features": {"max_features": 20}}]},
        {"name": "poly", "features": {"analyzer": "char_wb"}},
    ],
}
KERNEL_SPECS = {name: name for name in KERNELS if name not in ("sum", "product", "nbsvm")}
KERNEL_SPECS["composite"] = COMPOSITE_KERNEL


def generate_corpus(count, seed=0, topic_count=4, label_counts=(1, 2), signal=0.3):
    """Texts and label lists. The share `signal` of a text's words is specific to its topics."""
    rng = random.Random(seed)
    texts, labels = [], []
    for _ in range(count):
        topics = sorted(f"t{topic}" for topic in rng.sample(range(topic_count), rng.choice(label_counts)))
        words = [
            f"{rng.choice(topics)}w{rng.randrange(12)}"
            if topics and rng.random() < signal
            else f"w{rng.randrange(150)}"
            for _ in range(rng.randrange(8, 30))
        ]
        texts.append(" ".join(words))
        labels.append(topics)
    return texts, labels


def generate_classes(count, seed=0, topic_count=4, signal=0.3):
    """Texts, and one label for each."""
    texts, labels = generate_corpus(count, seed, topic_count, [1], signal)
    return texts, [label for (label,) in labels]


def unpack_model(path):
    """The header and the arrays, as docs/model-file.md lays them out."""
    line, _, content = gzip.decompress(path.read_bytes().partition(b"\n")[2]).partition(b"\n")
    header = json.loads(line)
    support_count, topic_count = len(header["support_ids"]), len(header["topics"])
    layout = {}
    for index, view in enumerate(header.get("sparse_views", [header])):
        suffix = str(index or "")
        layout |= {
            f"frequencies{suffix}": ("<i4", len(view["terms"])),
            f"count_lengths{suffix}": ("<i4", support_count),
            f"count_columns{suffix}": ("<i4", view["count_entries"]),
            f"count_values{suffix}": ("<f4", view["count_entries"]),
        }
    for index, view in enumerate(header.get("dense_views", [])):
        layout[f"vectors{index}"] = ("<f4", support_count * view["dimensions"])
    layout |= {
        "coefficient_lengths": ("<i4", topic_count),
        "coefficient_columns": ("<i4", header["coefficient_entries"]),
        "coefficient_values": ("<f8", header["coefficient_entries"]),
        "offsets": ("<f8", topic_count),
    }
    for index, view in enumerate(header.get("sparse_views", [])):
        if (entry_count := view.get("keyword_entries")) is not None:
            layout |= {
                f"keyword_lengths{index}": ("<i4", topic_count),
                f"keyword_columns{index}": ("<i4", entry_count),
                f"keyword_values{index}": ("<f4", entry_count),
            }
    for entry in header.get("weights", []):
        layout[f"weights{entry['linear_part']}"] = (entry["dtype"], entry["rows"] * topic_count)
    arrays = {}
    for name, (dtype, length) in layout.items():
        arrays[name] = np.frombuffer(content, dtype, length).copy()
        content = content[arrays[name].nbytes :]
    assert not content
    return header, arrays


def pack_model(path, header, arrays):
    body = json.dumps(header).encode() + b"\n" + b"".join(array.tobytes() for array in arrays.values())
    path.write_bytes(b"probtext model %d\n" % (1 if "parameters" in header else 2) + gzip.compress(body, 1))
    return path
