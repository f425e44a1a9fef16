# Table 2 on all of ECAT: 119,920 stories. docs/long-runs.md says how to run it.
corpus: {source: rcv1, within: ECAT}
text: {numbers: true}
topics: [E11, E12, E13, E14, E21, E31, E41, E51, E71]
kernels:
  - {name: linear}
  - {name: gaussian, gamma: [0.5, 1.0]}
  - {name: pk, p: 0.7}
  - {name: k1, p: [0.5, 0.8]}
  - {name: k2, p: [0.5, 0.7]}
  - {name: k1, p: [0.3, 0.5], weighting: idf}
  - {name: k2, p: [0.3, 0.5], weighting: idf}
evaluation:
  protocol: paper
  outer_folds: 5
  inner_folds: 5
  C: [0.3, 1, 3, 10, 30, 100, 300]
  seed: 0
  document_frequencies: corpus
  search: fast
