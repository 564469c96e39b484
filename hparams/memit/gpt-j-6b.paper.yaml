# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
layers: [3, 4, 5, 6, 7, 8]
v_num_grad_steps: 25
v_lr: 0.5
v_weight_decay: 0.5
clamp_norm_factor: 0.75
kl_factor: 0.0625
mom2_update_weight: 15000
