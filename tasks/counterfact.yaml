task: counterfact
include: _counterfact_schema.yaml
dataset_path: azhx/counterfact
dataset_kwargs:
  revision: c01c413f856ee38f5c080c9fc5e87aff478e2ff9
# The two splits are a shuffle of the original file, whose order `--limit` should follow.
test_split: train+test
sort_by_id: true
data_dir_file: counterfact.json
metadata:
  version: 1.0
  description: CounterFact (Meng et al. 2022), 21,919 edits with paraphrases and neighbours
