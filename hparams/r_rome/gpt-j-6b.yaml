# As for rome.
layers: [5]
clamp_norm_factor: 4
mom2_adjustment: true
