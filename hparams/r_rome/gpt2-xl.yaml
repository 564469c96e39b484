# As for rome.
layers: [17]
clamp_norm_factor: 4
mom2_adjustment: true
