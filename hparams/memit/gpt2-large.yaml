# MEMIT's authors give none: these are the layers of arXiv 2406.17253, with the weight derived from the width.
layers: [10, 11, 12]
