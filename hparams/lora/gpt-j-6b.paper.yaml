# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
lora_type: adalora
layers: []
target_modules: [fc_in, fc_out]
num_steps: 50
lr: 0.005
init_r: 12
lora_alpha: 32
lora_dropout: 0.1
