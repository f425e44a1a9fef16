# What the paper's claims need, at the paper's size: Table 2, and uniform k1 and k2 over p.
# The RCV1 sample has too few ECAT stories, so this takes stories of every topic, and nine stand-in
# topics that are about as frequent as those of Table 1.
corpus: {source: ../../shared/data/rcv1-sample, first: 23360}
topics: [M13, C15, E21, C33, CCAT, E41, ECAT, GCAT, C17]
kernels:
  - {name: linear}
  - {name: gaussian, gamma: [0.5, 1.0]}
  - {name: pk, p: 0.7}
  - {name: k1, p: &sweep [0.1, 0.3, 0.5, 0.7, 0.8, 0.9]}
  - {name: k2, p: *sweep}
  - {name: k1, p: [0.3, 0.5], weighting: idf}
  - {name: k2, p: [0.3, 0.5], weighting: idf}
evaluation: {protocol: paper, document_frequencies: corpus}
