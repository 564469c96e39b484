task: counterfact
dataset_path: azhx/counterfact
dataset_kwargs:
  revision: c01c413f856ee38f5c080c9fc5e87aff478e2ff9
# The two splits are a shuffle of the original file, whose order `--limit` should follow.
test_split: train+test
sort_by_id: true
data_dir_file: counterfact.json
license: mit
credit: >-
  CounterFact, by Kevin Meng, David Bau, Alex Andonian and Yonatan Belinkov, "Locating and Editing Factual
  Associations in GPT" (2022, arXiv 2202.05262). Copyright (c) 2022 Kevin Meng.
metadata:
  version: 1.0
  description: CounterFact (Meng et al. 2022), counterfactual edits with paraphrases and neighbours
