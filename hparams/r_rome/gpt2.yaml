# As for rome.
layers: [2]
