# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
layers: [21]
num_steps: 25
lr: 0.0005
norm_constraint: false
objective_optimization: target_new
