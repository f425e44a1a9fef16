# The paper's whole evaluation: Table 2, and the sweeps behind Figures 1 to 3.
corpus: {source: rcv1, within: ECAT, first: 23360}
text: {numbers: true}
topics: [E11, E12, E13, E14, E21, E31, E41, E51, E71]
kernels:
  - {name: linear}
  - {name: gaussian, gamma: [0.1, 0.5, 1.0, 2.0, 5.0]}
  - {name: pk, weighting: [uniform, idf], p: &sweep [0.1, 0.3, 0.5, 0.7, 0.8, 0.9]}
  - {name: k1, weighting: [uniform, idf], p: *sweep}
  - {name: k2, weighting: [uniform, idf], p: *sweep}
  - {name: intersection, weighting: [uniform, idf]}
evaluation:
  protocol: paper
  outer_folds: 5
  inner_folds: 5
  C: [0.3, 1, 3, 10, 30, 100, 300]
  seed: 0
  document_frequencies: corpus
  search: fast
