# The settings of arXiv 2406.17253, inferred from its code, as the paper prints none.
lora_type: adalora
layers: []
target_modules: [c_attn]
num_steps: 30
lr: 0.005
init_r: 12
lora_alpha: 32
lora_dropout: 0.1
