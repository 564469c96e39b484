task: knowedit_counterfact
include: _knowedit.yaml
dataset_path: https://huggingface.co/datasets/zjunlp/KnowEdit/resolve/main/benchmark/wiki_counterfact/test_cf.json
sha256: efc01ba398dfe04975939f729aab45523addb3c6b3cf41d7429ba5de1d45225b
data_dir_file: knowedit_counterfact.json
credit: KnowEdit, by Zhang et al. 2024 (arXiv 2401.01286).
metadata:
  version: 1.0
  description: KnowEdit's WikiData counterfact (Zhang et al. 2024), with portability and locality
