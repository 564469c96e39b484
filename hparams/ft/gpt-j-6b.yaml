# Unbounded FT at the layer that the ROME paper (arXiv 2202.05262) uses for it.
layers: [21]
norm_constraint: false
