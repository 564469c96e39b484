# As for rome.
layers: [12]
clamp_norm_factor: 4
mom2_adjustment: true
