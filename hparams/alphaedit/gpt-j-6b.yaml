# The settings of AlphaEdit in EasyEdit.
layers: [3, 4, 5, 6, 7, 8]
v_num_grad_steps: 25
