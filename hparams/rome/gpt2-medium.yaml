# The settings of ROME's authors (arXiv 2202.05262).
layers: [8]
clamp_norm_factor: 3
mom2_adjustment: true
