# The paper's kernels with p tuned, beside common baselines and hybrids, on six corpora.
# docs/benchmark.md has the results, and says where each corpus comes from. It needs probtext[embeddings].
corpora:
  rcv1-sample:  # term counts only, so it skips the two hybrids
    source: ../../shared/data/rcv1-sample
    within: ECAT
    topics: [E11, E12, E13, E14, E21, E31, E41, E51, E71]
  modapte: {source: ../../shared/data/reuters21578.tar.gz, split: train, test: {split: test}}
  banking77:
    source: ../../shared/data/banking77/train.csv
    test: ../../shared/data/banking77/test.csv
    label_column: category
  ag-news: {source: ../../shared/data/ag-news/test.csv, no_header: true, label_column: 1, text_column: [2, 3]}
  waimai: {source: ../../shared/data/waimai/waimai_10k.csv, text_column: review}
  goemotions:  # trains on the first 8,000 of its 43,410 comments
    source: ../../shared/data/goemotions/train.tsv
    first: 8000
    test: ../../shared/data/goemotions/test.tsv
    no_header: true
    text_column: 1
    label_column: 2
    id_column: 3
kernels:
  - {name: linear}
  - {name: gaussian, tune: {gamma: [0.1, 0.5]}}
  - {name: sublinear}
  - {name: bm25}
  - {name: hellinger}
  - {name: chi2, tune: {gamma: [0.1, 0.5]}}
  - {name: nbsvm}
  - {name: pk, tune: {p: [0.7, 0.9], mixing: [0.5, 0.9]}}
  - {name: k1, weighting: [uniform, idf], tune: {p: [0.5, 0.7, 0.9]}}
  - {name: k2, weighting: [uniform, idf], tune: {p: [0.5, 0.7, 0.9]}}
  - &ngrams
    name: sum
    label: n-gram hybrid
    kernels:
      - {name: k2, weighting: idf, features: {ngram_range: [1, 2]}}
      - {name: sublinear, features: {analyzer: char, ngram_range: [1, 4], max_characters: 2000}}
  - name: sum
    label: embedding hybrid
    tune: {weights: [[0.8, 0.2], [0.5, 0.5]]}
    kernels:
      - *ngrams
      - {name: gaussian, features: {embeddings: sentence-transformers/all-MiniLM-L6-v2}}
evaluation: {protocol: standard, inner_folds: 3, C: [1, 3, 10, 30, 100, 300]}
