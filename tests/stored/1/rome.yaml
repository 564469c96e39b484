alg_name: ROME
layers: [0]
v_num_grad_steps: 5
v_lr: 2e-1
clamp_norm_factor: 4
mom2_adjustment: false
context_templates: ["{}", "It is old. {}"]
