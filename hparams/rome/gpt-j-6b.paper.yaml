# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
layers: [5]
v_num_grad_steps: 20
v_lr: 0.5
v_weight_decay: 0.5
clamp_norm_factor: 4
kl_factor: 0.0625
mom2_adjustment: false
