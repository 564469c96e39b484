# The settings of MEMIT's authors (arXiv 2210.07229).
layers: [13, 14, 15, 16, 17]
v_num_grad_steps: 20
mom2_update_weight: 20000
