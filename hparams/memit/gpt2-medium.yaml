# MEMIT's authors give none: these layers end at ROME's, with the weight derived from the width.
layers: [6, 7, 8]
