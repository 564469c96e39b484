# The settings of ROME's authors (arXiv 2202.05262).
layers: [5]
clamp_norm_factor: 4
mom2_adjustment: true
