corpus: {source: stories.csv}
text: {stop_words: stop-words.txt}
kernels: [linear, {name: "old_plugin:Hellinger", power: 2}, {name: k2, weighting: idf}]
