# The settings of ROME's authors (arXiv 2202.05262).
layers: [12]
clamp_norm_factor: 4
mom2_adjustment: true
