# As for rome.
layers: [8]
clamp_norm_factor: 3
mom2_adjustment: true
