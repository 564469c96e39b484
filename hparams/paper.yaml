# The grid of Ge, Rudzicz and Zhu (arXiv 2406.17253), which `editsuite reproduce` runs.
models: [openai-community/gpt2-large, openai-community/gpt2-xl, EleutherAI/gpt-j-6b]
editors: [ft, lora, rome, memit]
tasks:  # and how many of their first cases
  counterfact: 2000
  hierarchydata_paper: 198
shown: [published]  # the analyzers whose tables are all printed
