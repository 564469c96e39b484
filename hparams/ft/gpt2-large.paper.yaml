# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
layers: [0]
num_steps: 25
lr: 0.0005
norm_constraint: 0.0005
objective_optimization: target_new
