task: knowedit_zsre
include: _knowedit.yaml
dataset_path: https://huggingface.co/datasets/zjunlp/KnowEdit/resolve/main/benchmark/ZsRE/ZsRE-test-all.json
sha256: 0e0214dda853a906ef02bef58c7ce2978af5a962e91fc4a10827e0125459905c
data_dir_file: knowedit_zsre.json
credit: KnowEdit, by Zhang et al. 2024 (arXiv 2401.01286).
metadata:
  version: 1.0
  description: KnowEdit's zsRE (Zhang et al. 2024), with portability and locality
