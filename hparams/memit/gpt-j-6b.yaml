# The settings of MEMIT's authors (arXiv 2210.07229).
layers: [3, 4, 5, 6, 7, 8]
v_num_grad_steps: 25
mom2_update_weight: 15000
