# FT-L as in the ROME paper (arXiv 2202.05262).
layers: [0]
norm_constraint: 0.002
