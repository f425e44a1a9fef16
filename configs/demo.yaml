# Four of the paper's kernels and its two baselines, offline. Add --corpus to run it on your own labelled text.
corpus: {source: demo}
kernels:
  - {name: linear}
  - {name: gaussian, gamma: 1.0}
  - {name: pk, p: 0.7}
  - {name: k1, p: 0.5}
  - {name: k2, p: 0.5, weighting: [uniform, idf]}
